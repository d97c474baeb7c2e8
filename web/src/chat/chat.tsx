import { useEffect, useState } from 'preact/hooks';
import { streamCount } from '../api/connection';
import { useAction, useQuery } from '../api/hooks';
import type { Chat, Model, Models } from '../api/types';
import { Ring } from '../charts/shares';
import { percent } from '../format';
import { tunedState } from '../models/facts';
import { ModelPicker } from '../models/picker';
import { route } from '../route';
import { Welcome } from '../start/welcome';
import { IconButton } from '../ui/buttons';
import { Icon } from '../ui/icon';
import { Page } from '../ui/layout';
import { Answer, Problem } from '../ui/notice';
import { Composer } from './composer';
import { ContextSheet } from './context';
import { HistorySheet } from './history';
import { OptionsSheet } from './options';
import { changeChat, chat, chatWith, failure, loaded, reopen } from './session';
import { Thread } from './thread';

function ContextButton({ onClick }: { onClick: () => void }) {
  const context = loaded.value?.context;
  const fraction = context ? context.used / context.size : 0;
  const label = context ? `Context: ${percent(fraction)} full` : 'Context';
  return (
    <button class="round" aria-label={label} title={label} disabled={!context} onClick={onClick}>
      <Ring fraction={fraction} />
    </button>
  );
}

function Header({ chat, models }: { chat: Chat; models: Model[] }) {
  const [sheet, setSheet] = useState<'history' | 'model' | 'context' | 'options'>();
  const { run, failure } = useAction();
  const onClose = () => setSheet(undefined);
  const model = models.find(({ name }) => name === chat.model);
  return (
    <>
      <header class="chat-head column">
        <h1 class="unseen">{chat.title || 'New chat'}</h1>
        <IconButton icon="history" label="Chats" onClick={() => setSheet('history')} />
        <button class="model-button" onClick={() => setSheet('model')}>
          <span>
            <strong>{chat.model || 'Choose a model'}</strong>
            <span class="muted">{model ? tunedState(model) : 'Not in the library'}</span>
          </span>
          <Icon name="down" />
        </button>
        <ContextButton onClick={() => setSheet('context')} />
        <IconButton icon="more" label="Chat options" onClick={() => setSheet('options')} />
        <IconButton icon="add" label="New chat" onClick={() => run(chatWith(model?.name))} />
      </header>
      {failure && (
        <div class="banner">
          <Problem failure={failure} />
        </div>
      )}
      {sheet === 'history' && <HistorySheet onClose={onClose} />}
      {sheet === 'context' && <ContextSheet onClose={onClose} />}
      {sheet === 'options' && <OptionsSheet chat={chat} onClose={onClose} />}
      {sheet === 'model' && (
        <ModelPicker
          models={models}
          current={chat.model}
          onPick={(model) => run(changeChat({ model }))}
          onClose={onClose}
        />
      )}
    </>
  );
}

function Conversation({ models }: { models: Model[] }) {
  const id = Number(route.value.item) || 0;
  const names = JSON.stringify(models.map(({ name }) => name));
  const streams = streamCount.value;
  useEffect(() => void reopen(id, JSON.parse(names) as string[]), [id, names, streams]);

  if (chat.value?.id !== id)
    return (
      <div class="banner">
        <Problem failure={failure.value} />
      </div>
    );
  return (
    <>
      <Header chat={chat.value} models={models} />
      <Thread chat={chat.value} />
      <Composer />
    </>
  );
}

export function ChatTab() {
  const query = useQuery<Models>('models');
  if (!query.data)
    return (
      <Page title="Chat">
        <Answer to={query}>{() => null}</Answer>
      </Page>
    );
  const models = query.data.library.filter(({ stand_in }) => !stand_in);
  if (!models.length && !route.value.item) return <Welcome models={query.data} />;
  return <Conversation models={models} />;
}
