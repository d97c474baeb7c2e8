import { signal } from '@preact/signals';
import { key } from './key';
import type { Failure } from './types';

/** In the Android app, whose WebView cannot save a blob. `share` gives why it failed, or ''. */
declare const palmtuneApp: { share(path: string, fileName: string): string } | undefined;

export class Refusal extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

export const UNREACHABLE: Failure = {
  code: 'unreachable',
  message: 'This page cannot reach palmtune',
  remedy:
    typeof palmtuneApp === 'undefined'
      ? 'Start it again with “palmtune serve”. The page reconnects by itself'
      : 'If it is not back in a moment, close the app and open it again',
};

export const failureOf = (error: unknown): Failure =>
  error instanceof Refusal ? error.failure : { code: null, message: String(error) };

/** Rises whenever what the server holds may have changed, so that queries ask again. */
export const revision = signal(0);
export const refresh = () => void (revision.value = revision.peek() + 1);

export async function request(
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Response> {
  const isFile = body instanceof Blob;
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    cache: 'no-store',
    headers: {
      // A header holds only ASCII, and so does every real key.
      Authorization: `Bearer ${key.peek().replace(/[^ -~]/g, '?')}`,
      ...(body && { 'Content-Type': isFile ? 'application/octet-stream' : 'application/json' }),
    },
    body: isFile ? body : body && JSON.stringify(body),
  }).catch(() => {
    throw new Refusal(UNREACHABLE);
  });
  if (!response.ok) throw new Refusal(((await response.json()) as { error: Failure }).error);
  return response;
}

export async function call<T>(method: string, path: string, body?: object): Promise<T> {
  return (await (await request(method, path, body)).json()) as T;
}

/** A call that changes what the server holds. */
export async function change<T>(method: string, path: string, body?: object): Promise<T> {
  const answer = await call<T>(method, path, body);
  refresh();
  return answer;
}

/** Saves what a route gives. A plain link could not carry the key. */
export async function save(path: string, fileName: string) {
  if (typeof palmtuneApp !== 'undefined') {
    const message = palmtuneApp.share(path, fileName);
    if (message) throw new Refusal({ code: null, message });
    return;
  }
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await (await request('GET', path)).blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const modelPath = (name: string) => `models/${encodeURIComponent(name)}`;
