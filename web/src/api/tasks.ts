// The server's tasks, as its event stream tells of them.
import { signal } from '@preact/signals';
import { call, refresh } from './client';
import type { LogLine, Task, Update } from './types';

const LOG_LINES = 200;

export const tasks = signal<ReadonlyMap<number, Task>>(new Map());
export const log = signal<LogLine[]>([]);

export const isActive = (task?: Task) => task?.state === 'waiting' || task?.state === 'running';

/** Oldest first. */
export function tasksOf<Kind extends Task['kind']>(kind: Kind) {
  return [...tasks.value.values()].filter(
    (task): task is Extract<Task, { kind: Kind }> => task.kind === kind,
  );
}

export async function start<T extends Task>(route: string, body: object): Promise<T> {
  const task = { ...(await call<T>('POST', route, body)), events: [] };
  // The stream may have told of it already.
  if (!tasks.peek().has(task.id)) tasks.value = new Map(tasks.peek()).set(task.id, task);
  return task;
}

export const cancel = (task: Task) => call('POST', `tasks/${task.id}/cancel`);

/** `isFirst` is for a stream's first update, which takes the place of all that was known. */
export function applyUpdates(updates: Update[], isFirst: boolean) {
  const known = new Map(isFirst ? [] : tasks.peek());
  let changedData = false;
  for (const update of updates) {
    for (const task of update.tasks) {
      const events = [...(known.get(task.id)?.events ?? []), ...task.events];
      known.set(task.id, { ...task, events } as Task);
      changedData ||= !isActive(task) && task.kind !== 'reply' && task.kind !== 'load';
    }
    // A task that `start` added may be newer than this update.
    const newest = Math.max(...update.ids);
    for (const [id, task] of known)
      if (!update.ids.includes(id) && (id < newest || !isActive(task))) known.delete(id);
  }
  tasks.value = known;

  const lines = updates.flatMap((update) => update.log);
  if (isFirst || lines.length)
    log.value = [...(isFirst ? [] : log.peek()), ...lines].slice(-LOG_LINES);
  if (changedData || isFirst) refresh();
}
