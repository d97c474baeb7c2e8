import type { Message, ReplyEvent } from '../api/types';
import type { Turn } from './session';

/** Messages that are not stored yet have these ids. */
export const ASKING = -1;
export const WRITING = -2;

function addPart(message: Message, event: Exclude<ReplyEvent, { message: Message }>) {
  if (event.part === 'answer') message.content += event.text;
  else if (event.part === 'thinking')
    message.reasoning_content = (message.reasoning_content ?? '') + event.text;
  else if (event.part === 'call')
    (message.tool_calls ??= []).push({ function: { name: event.text, arguments: '' } });
  else {
    const called = message.tool_calls?.at(-1)?.function;
    if (called) called.arguments = String(called.arguments) + event.text;
  }
}

/** The stored messages as they will be after a turn, as far as its events have come. */
export function withTurn(stored: Message[], turn: Turn, events: ReplyEvent[]): Message[] {
  const added: Message[] = [];
  let writing: Message | undefined;
  for (const event of events) {
    if ('message' in event) {
      added.push(event.message);
      if (event.message.role === 'assistant') writing = undefined;
    } else {
      addPart((writing ??= { id: WRITING, role: 'assistant', content: '' }), event);
    }
  }
  // A chat that was opened in mid-turn already has some of the turn's messages.
  const cut = stored.findIndex(({ id }) => id === turn.replaces || id === added[0]?.id);
  const text = turn.text ?? stored[cut]?.content;
  if (added[0]?.role !== 'user' && text) added.unshift({ id: ASKING, role: 'user', content: text });
  return [...(cut < 0 ? stored : stored.slice(0, cut)), ...added, ...(writing ? [writing] : [])];
}
