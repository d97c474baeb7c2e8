// The chat that is open. The server holds the truth, and a reply's events are laid over it.
import { batch, computed, signal } from '@preact/signals';
import { call, failureOf, UNREACHABLE } from '../api/client';
import { cancel, isActive, start, tasksOf } from '../api/tasks';
import type { Changes, Chat, Failure, Load, Reply } from '../api/types';
import { go, route } from '../route';

/** A new message, an edit (both members) or a regenerate (only `replaces`). */
export type Turn = { text?: string; replaces?: number };

/** A draft, which is not stored yet, has the id 0. */
export const chat = signal<Chat | undefined>(undefined);
export const failure = signal<Failure | undefined>(undefined);
/** What is in the message box. */
export const typed = signal<Turn>({});

const sent = signal<(Turn & { started: Promise<Reply>; id?: number }) | undefined>(undefined);
const loadId = signal<number | undefined>(undefined);
const settledId = signal<number | undefined>(undefined); // The last reply that `chat` includes.

const repliesIn = (id?: number) => tasksOf('reply').filter((task) => id && task.chat === id);

export const load = computed(() => tasksOf('load').find(({ id }) => id === loadId.value));

export const reply = computed(() =>
  sent.value
    ? tasksOf('reply').find(({ id }) => id === sent.value?.id)
    : repliesIn(chat.value?.id).at(-1),
);

/** The turn that `chat` does not include yet. */
export const turn = computed<Turn | undefined>(
  () => sent.value ?? (reply.value?.id !== settledId.value ? reply.value?.request : undefined),
);
export const isAnswering = computed(() => !!turn.value);

/** The context's use and the runtime, as the last task left them. */
export const loaded = computed(() =>
  load.value?.result && load.value.id > (reply.value?.id ?? 0)
    ? load.value.result
    : (reply.value?.result ?? load.value?.result),
);

function report(error: unknown) {
  failure.value = failureOf(error) === UNREACHABLE ? undefined : failureOf(error);
}

function which({ id, model, system, settings }: Chat) {
  return id ? { chat: id } : { draft: { model, system, settings } };
}

async function loadModel() {
  const wanted = chat.value;
  if (load.value && isActive(load.value)) await cancel(load.value);
  if (wanted?.model) loadId.value = (await start<Load>('loads', which(wanted))).id;
}

let openings = 0;

/** Shows a chat, or a draft for the id 0, and loads its model. */
async function open(id: number, changes: Changes = {}) {
  const opening = ++openings;
  const ended = repliesIn(id).findLast((task) => !isActive(task));
  try {
    const found = await call<Chat>('GET', `chats/${id || 'new'}`);
    if (opening !== openings) return;
    batch(() => {
      if (id !== chat.value?.id && typed.value.replaces) typed.value = {};
      chat.value = { ...found, ...changes };
      settledId.value = ended?.id;
      sent.value = failure.value = undefined;
    });
    if (!turn.value) await loadModel();
  } catch (error) {
    if (id && failureOf(error).code === 'not_found' && chat.value?.id !== id)
      go('chat', 'replaceState');
    else report(error);
  }
}

/** Leaves a turn on its way alone, and keeps what was chosen for a draft. */
export async function reopen(id: number, models: string[]) {
  if (id !== chat.value?.id) return open(id);
  if (sent.value && reply.value) return;
  const { model, system, settings } = chat.value;
  return open(id, id ? {} : { system, settings, ...(models.includes(model) && { model }) });
}

export async function chatWith(model?: string) {
  const draft = await call<Chat>('GET', 'chats/new');
  const isShown = route.value.tab === 'chat' && !route.value.item;
  batch(() => {
    chat.value = { ...draft, model: model ?? draft.model };
    sent.value = failure.value = loadId.value = undefined;
    if (typed.value.replaces) typed.value = {};
    if (!isShown) go('chat');
  });
  if (isShown) await loadModel();
}

export async function changeChat(changes: Changes) {
  const before = chat.value!;
  const settings = Object.entries({ ...before.settings, ...changes.settings }).filter(
    ([, value]) => value !== null,
  );
  const after = before.id
    ? await call<Omit<Chat, 'messages'>>('PATCH', `chats/${before.id}`, changes)
    : { ...changes, settings: Object.fromEntries(settings) };
  if (chat.value?.id !== before.id) return;
  batch(() => {
    chat.value = { ...chat.value!, ...after };
    failure.value = undefined;
  });
  if (!('title' in changes)) await loadModel();
}

function giveBack({ text, replaces }: Turn) {
  if (text && !typed.value.text) typed.value = { text, replaces };
}

export async function send(wanted: Turn) {
  const started = start<Reply>('replies', { ...which(chat.value!), ...wanted });
  batch(() => {
    sent.value = { ...wanted, started };
    failure.value = undefined;
  });
  try {
    const { id } = await started;
    if (sent.value?.started === started) sent.value = { ...sent.value, id };
  } catch (error) {
    sent.value = undefined;
    giveBack(wanted);
    report(error);
  }
}

/** It works even before the server has answered `send`. */
export async function stop() {
  try {
    await cancel(await (sent.value?.started ?? reply.value!));
  } catch (error) {
    report(error);
  }
}

/** Follows a reply: a draft takes the id that it was stored under, and an ended reply is read back. */
export async function settle(task: Reply) {
  if (task.chat && chat.value?.id === 0) {
    batch(() => {
      chat.value = { ...chat.value!, id: task.chat! };
      go(`chat/${task.chat}`, 'replaceState');
    });
  }
  if (isActive(task) || task.id === settledId.value) return;
  try {
    const stored = task.chat ? await call<Chat>('GET', `chats/${task.chat}`) : chat.value;
    if (reply.value?.id !== task.id) return;
    batch(() => {
      if (sent.value && !task.events.some((event) => 'message' in event)) giveBack(sent.value);
      chat.value = stored;
      settledId.value = task.id;
      sent.value = undefined;
      failure.value = task.error;
    });
  } catch (error) {
    report(error);
  }
}
