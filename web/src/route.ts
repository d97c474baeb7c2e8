// The address is #TAB or #TAB/ITEM, which works from file:// too.
import { signal } from '@preact/signals';

function read() {
  const [tab, item] = location.hash.slice(1).split('/');
  return { tab: tab || 'chat', item };
}

export const route = signal(read());

export function readAddress() {
  route.value = read();
}

export function go(path: string, how: 'pushState' | 'replaceState' = 'pushState') {
  history[how](null, '', `#${path}`);
  readAddress();
}
