import { useEffect, useRef, useState } from 'preact/hooks';
import { isActive } from '../api/tasks';
import type { Chat } from '../api/types';
import { count } from '../format';
import { Button } from '../ui/buttons';
import { Empty } from '../ui/layout';
import { Problem } from '../ui/notice';
import { Progress } from '../ui/progress';
import { MessageView } from './message';
import { failure, load, reply, settle, turn } from './session';
import { withTurn, WRITING } from './transcript';

// A long chat opens as fast as a short one, since only its end is drawn.
const PAGE = 40;

function Status({ isWriting }: { isWriting: boolean }) {
  const task = turn.value ? reply.value : load.value;
  const isOverdue = (load.value?.id ?? 0) < (reply.value?.id ?? 0);
  const problem = failure.value ?? (turn.value || isOverdue ? undefined : load.value?.error);
  // While a reply waits for its model, the load has the more to tell.
  const shown = task?.behind === 'load' && isActive(load.value) ? load.value : task;
  return (
    <>
      <div role="status">{shown && isActive(shown) && !isWriting && <Progress task={shown} />}</div>
      <Problem failure={problem}>
        {problem?.code === 'model_too_big' && <a href="#models">Open Models</a>}
      </Problem>
    </>
  );
}

export function Thread({ chat }: { chat: Chat }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [limit, setLimit] = useState(PAGE);
  const task = reply.value;
  const pending = turn.value;
  useEffect(() => void (task && settle(task)), [task]);

  // It is laid out from the bottom, so it follows a reply until the reader scrolls away.
  const isAnswering = !!pending;
  useEffect(() => void (isAnswering && scroller.current?.scrollTo(0, 0)), [isAnswering]);
  useEffect(() => scroller.current?.scrollTo(0, 0), [chat.id]);

  const messages = pending ? withTurn(chat.messages, pending, task?.events ?? []) : chat.messages;
  const hidden = Math.max(0, chat.messages.length - limit);
  const first = Math.min(hidden, Math.max(0, messages.length - PAGE));
  const lastQuestion = messages.findLast(({ role }) => role === 'user');
  return (
    <div ref={scroller} class="thread" role="region" aria-label="Messages" tabIndex={0}>
      <div class="column">
        {first > 0 && (
          <Button kind="plain" onClick={() => setLimit(limit + 5 * PAGE)}>
            Show more of the {count(first, 'earlier message')}
          </Button>
        )}
        {!messages.length && (
          <Empty icon="chat" title="Ask anything">
            <p>The model runs on this device, offline.</p>
          </Empty>
        )}
        {messages.slice(first).map((message, i) => (
          <MessageView
            key={`${chat.id} ${first + i}`}
            message={message}
            regenerates={!pending && message === messages.at(-1) ? lastQuestion?.id : undefined}
          />
        ))}
        <Status isWriting={messages.at(-1)?.id === WRITING} />
      </div>
    </div>
  );
}
