import { useState } from 'preact/hooks';
import { call, change, save } from '../api/client';
import { useAction, useQuery } from '../api/hooks';
import { log } from '../api/tasks';
import type { ServerSettings } from '../api/types';
import { count } from '../format';
import { Button, CopyButton, FileButton } from '../ui/buttons';
import { Code } from '../ui/code';
import { Toggle } from '../ui/fields';
import { Group, Page, Row } from '../ui/layout';
import { Answer, Notice, Problem } from '../ui/notice';

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

const example = (url: string, key: string) =>
  [
    `curl ${quoted(`${url}/v1/chat/completions`)}`,
    `-H ${quoted(`Authorization: Bearer ${key}`)}`,
    `-H 'Content-Type: application/json'`,
    `-d '{"messages": [{"role": "user", "content": "Hello"}]}'`,
  ].join(' \\\n  ');

const Address = ({ title, url }: { title: string; url: string }) => (
  <Row title={title} detail={`${url}/v1`}>
    <CopyButton text={`${url}/v1`} what="the address" />
  </Row>
);

function Api({ url, apiKey }: { url: string; apiKey: string }) {
  const [isShown, setShown] = useState(false);
  const shownKey = isShown ? apiKey : '••••••••••••';
  return (
    <Group title="OpenAI-compatible API">
      <Address title="Address" url={url} />
      <Row title="Key" detail={shownKey}>
        <Button kind="plain" onClick={() => setShown(!isShown)}>
          {isShown ? 'Hide' : 'Show'}
        </Button>
        <CopyButton text={apiKey} what="the key" />
      </Row>
      <div class="row">
        <Code label="Example" text={example(url, shownKey)} copied={example(url, apiKey)} />
      </div>
    </Group>
  );
}

function Network({ settings }: { settings: ServerSettings }) {
  const { run, busy, failure } = useAction();
  // The server closes every connection after its answer, so nothing is asked of it just then.
  const [moved, setMoved] = useState<{ from: ServerSettings; to: ServerSettings }>();
  const { local_network, network_fixed, network_urls, key } =
    moved?.from === settings ? moved.to : settings;
  const move = async (local_network: boolean) =>
    setMoved({ from: settings, to: await call('PATCH', 'settings', { local_network }) });
  return (
    <>
      <Group
        title="Network"
        note="The traffic is not encrypted, so use only a network that you trust."
      >
        <Toggle
          title="Share on the local network"
          detail={
            network_fixed
              ? 'Fixed by the --host option'
              : 'Other devices can use the API and this page, with the key'
          }
          on={busy ? !local_network : local_network}
          disabled={network_fixed}
          onChange={(on) => run(move(on))}
        />
        {network_urls.map((url) => (
          <Row key={url} title="From other devices" detail={url}>
            <CopyButton
              text={`${url}/#key=${encodeURIComponent(key)}`}
              what="the link, with the key"
            />
          </Row>
        ))}
      </Group>
      <Problem failure={failure} />
    </>
  );
}

function Backup() {
  const { run, busy, failure } = useAction();
  const [added, setAdded] = useState<{ chats: number; results: number }>();
  const fileName = `palmtune-${new Date().toISOString().slice(0, 10)}.db`;
  const restore = async (file: File) => {
    setAdded(undefined);
    setAdded(await change<typeof added>('POST', 'restore', file));
  };
  return (
    <Group title="Backup" padded>
      <p class="muted">
        One file holds your chats, results and settings, but no models and not the key. A restore
        removes nothing.
      </p>
      <div class="pair">
        <Button icon="download" disabled={busy} onClick={() => run(save('backup', fileName))}>
          Back up
        </Button>
        <FileButton disabled={busy} onFiles={([file]) => run(restore(file))}>
          Restore
        </FileButton>
      </div>
      {added && (
        <Notice>
          Added {count(added.chats, 'chat')} and {count(added.results, 'result')}.
        </Notice>
      )}
      <Problem failure={failure} />
    </Group>
  );
}

const EngineLog = () => (
  <Group title="Engine log" note="It never holds a prompt or a reply.">
    <div class="log" role="log" aria-label="Engine log" tabIndex={0}>
      <div>
        {log.value.map(({ time, text }, i) => (
          <p key={i}>
            <time class="muted">{new Date(time * 1000).toLocaleTimeString('en-GB')}</time> {text}
          </p>
        ))}
        {!log.value.length && <p class="muted">Nothing yet.</p>}
      </div>
    </div>
  </Group>
);

export const SettingsTab = () => (
  <Page title="Settings">
    <Answer to={useQuery<ServerSettings>('settings')}>
      {(settings) => (
        <>
          <Api url={settings.url} apiKey={settings.key} />
          <Network settings={settings} />
          <Backup />
          <EngineLog />
          <p class="muted note">palmtune {settings.version}</p>
        </>
      )}
    </Answer>
  </Page>
);
