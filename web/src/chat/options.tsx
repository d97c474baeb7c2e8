import { call, save } from '../api/client';
import { useAction } from '../api/hooks';
import type { Changes, Chat, ChatSettings } from '../api/types';
import { go } from '../route';
import { Button, DeleteButton } from '../ui/buttons';
import { Field, Segments, Slider, Toggle } from '../ui/fields';
import { Group } from '../ui/layout';
import { Problem } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';
import { changeChat } from './session';

const sliders = [
  { name: 'temperature', label: 'Temperature', min: 0, max: 2, step: 0.05 },
  { name: 'top_p', label: 'Top-p', min: 0.05, max: 1, step: 0.05 },
  { name: 'top_k', label: 'Top-k', min: 0, max: 100, step: 1 },
  { name: 'min_p', label: 'Min-p', min: 0, max: 0.5, step: 0.01 },
  { name: 'repeat_penalty', label: 'Repeat penalty', min: 1, max: 2, step: 0.05 },
];
const numbers = [
  { name: 'max_tokens', label: 'Most tokens a reply', unset: 'No limit', min: 1 },
  { name: 'seed', label: 'Seed', unset: 'Random', min: 0 },
];
const thinking = { auto: null, on: true, off: false };

type SamplingProps = { chat: Chat; set: (settings: ChatSettings) => void };

function Sampling({ chat: { settings, defaults }, set }: SamplingProps) {
  const unset = Object.fromEntries([...sliders, ...numbers].map(({ name }) => [name, null]));
  return (
    <Group title="Sampling">
      {sliders.map(({ name, ...slider }) => (
        <Slider
          key={name}
          value={Number(settings[name] ?? defaults[name])}
          onChange={(value) => set({ [name]: value })}
          {...slider}
        />
      ))}
      <div class="row pair">
        {numbers.map(({ name, label, unset, min }) => (
          <Field key={`${name} ${settings[name]}`} label={label}>
            <input
              type="number"
              inputMode="numeric"
              min={min}
              placeholder={unset}
              defaultValue={settings[name]?.toString()}
              onChange={({ currentTarget: input }) =>
                input.reportValidity() && set({ [name]: input.value ? input.valueAsNumber : null })
              }
            />
          </Field>
        ))}
      </div>
      <Button kind="plain" onClick={() => set(unset)}>
        Reset sampling
      </Button>
    </Group>
  );
}

export function OptionsSheet({ chat, onClose }: Closable & { chat: Chat }) {
  const { run, failure } = useAction();
  const change = (changes: Changes) => run(changeChat(changes));
  const set = (settings: ChatSettings) => change({ settings });
  const remove = async () => {
    await call('DELETE', `chats/${chat.id}`);
    onClose();
    go('chat', 'replaceState');
  };
  const thinks = chat.settings.thinking;
  return (
    <Sheet title="Chat options" onClose={onClose}>
      <Problem failure={failure} />
      {chat.id > 0 && (
        <Field label="Title">
          <input
            defaultValue={chat.title}
            onChange={(event) => change({ title: event.currentTarget.value })}
          />
        </Field>
      )}
      <Field label="System prompt">
        <textarea
          rows={3}
          placeholder="How the model should behave"
          defaultValue={chat.system}
          onChange={(event) => change({ system: event.currentTarget.value })}
        />
      </Field>
      <Group>
        <Toggle
          title="Tools"
          detail="A calculator, and the date and time"
          on={!!(chat.settings.tools ?? chat.defaults.tools)}
          onChange={(tools) => set({ tools })}
        />
        <div class="row">
          <span class="row-text row-title">Thinking</span>
          <Segments
            label="Thinking"
            options={['auto', 'on', 'off']}
            value={thinks == null ? 'auto' : thinks ? 'on' : 'off'}
            onChange={(mode) => set({ thinking: thinking[mode] })}
          />
        </div>
      </Group>
      <Sampling chat={chat} set={set} />
      {chat.id > 0 && (
        <>
          <Button
            icon="download"
            onClick={() => run(save(`chats/${chat.id}/markdown`, `chat-${chat.id}.md`))}
          >
            Save as Markdown
          </Button>
          <DeleteButton what="this chat" onDelete={() => run(remove())} />
        </>
      )}
    </Sheet>
  );
}
