import { start, tasksOf } from '../api/tasks';

// For resuming a gated download. They are never stored, so they end with the page.
const tokens = new Map<string, string>();

export function download(source: string, token?: string) {
  if (token) tokens.set(source, token);
  return start('downloads', { source, token: tokens.get(source) });
}

/** The latest try. */
export const downloadOf = (source: string) =>
  tasksOf('download').findLast(({ request }) => request.source === source);
