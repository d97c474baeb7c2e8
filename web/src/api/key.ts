import { signal } from '@preact/signals';

const STORED = 'palmtune key';

export const key = signal(localStorage.getItem(STORED) ?? '');

/** Takes a key, or the whole link that `serve` prints. */
export function setKey(text: string) {
  const linked = /#key=(.*)/.exec(text)?.[1];
  // A stray percent sign stays as it is, which decodeURIComponent would refuse.
  const decoded = linked && new URLSearchParams(`key=${linked.replaceAll('+', '%2B')}`).get('key');
  key.value = (decoded ?? text).trim();
  localStorage.setItem(STORED, key.value);
}

/** Moves the key out of the address bar, where it would reach bookmarks and screenshots. */
export function takeKeyFromAddress() {
  if (!location.hash.startsWith('#key=')) return;
  setKey(location.hash);
  history.replaceState(null, '', location.pathname);
}
