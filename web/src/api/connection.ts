// Keeps the event stream open. EventSource cannot send the key, so this reads it with fetch.
import { batch, effect, signal } from '@preact/signals';
import { failureOf, request } from './client';
import { key } from './key';
import { applyUpdates, isActive, tasks } from './tasks';
import type { Update } from './types';

const RETRY_MS = 1000;
// The page shares its cores with the model, and a frame disturbs the trial that it falls in.
const MEASURING_PAUSE_MS = 1000;

export const connection = signal<'opening' | 'open' | 'lost' | 'refused'>('opening');
/** How many streams have opened. A new one may be a new server, whose task ids start again. */
export const streamCount = signal(0);

async function* updatesOf(response: Response): AsyncGenerator<Update> {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop()!;
    for (const line of lines) if (line.startsWith('data:')) yield JSON.parse(line.slice(5));
  }
}

/** A measurement's progress can wait. A change of state cannot. */
const canWait = (update: Update) =>
  update.tasks.every((task) => isActive(task) && tasks.peek().get(task.id)?.state === task.state) &&
  update.tasks.some(({ kind }) => kind === 'sweep' || kind === 'bench');

async function follow(response: Response) {
  let isFirst = true;
  let timer: number | undefined;
  const held: Update[] = [];
  const show = () => {
    clearTimeout(timer);
    timer = undefined;
    batch(() => {
      applyUpdates(held.splice(0), isFirst);
      if (isFirst) streamCount.value++;
      connection.value = 'open';
    });
    isFirst = false;
  };
  try {
    for await (const update of updatesOf(response)) {
      held.push(update);
      if (!isFirst && canWait(update)) timer ??= setTimeout(show, MEASURING_PAUSE_MS);
      else show();
    }
  } finally {
    clearTimeout(timer);
  }
}

async function stayConnected(signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      // A stream that breaks is no loss yet: the switch for the local network closes it too.
      await follow(await request('GET', 'events', undefined, signal)).catch(() => {});
    } catch (error) {
      if (signal.aborted) return;
      connection.value = failureOf(error).code === 'invalid_api_key' ? 'refused' : 'lost';
      if (connection.value === 'refused') return;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export function connect() {
  effect(() => {
    const controller = new AbortController();
    if (key.value) void stayConnected(controller.signal);
    else connection.value = 'refused';
    return () => controller.abort();
  });
}
