// Numbers and words as the page shows them. Sizes are decimal, as in the command line.

export const figure = (value: number) =>
  value.toLocaleString('en', {
    minimumFractionDigits: value < 100 ? 1 : 0,
    maximumFractionDigits: value < 1 ? 2 : value < 100 ? 1 : 0,
  });

export const whole = (value: number) => Math.round(value).toLocaleString('en');
export const count = (n: number, noun: string) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = (tokensPerSecond: number) => `${figure(tokensPerSecond)} tok/s`;
export const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;
export const times = (ratio: number) => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`;
export const duration = (ms: number) =>
  ms < 1000 ? `${ms < 10 ? figure(ms) : whole(ms)} ms` : `${figure(ms / 1000)} s`;

/** A ratio as a signed percentage. */
export const difference = (ratio: number) => (ratio < 1 ? '−' : '+') + percent(Math.abs(ratio - 1));

/** No line breaks between the number and its unit. */
export function bytes(size: number) {
  if (size >= 1e9) return `${(size / 1e9).toFixed(1)}\u00a0GB`;
  return size >= 1e6 ? `${Math.round(size / 1e6)}\u00a0MB` : `${Math.ceil(size / 1e3)}\u00a0kB`;
}

export const moment = (time: string) =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** The library's messages are clauses. One that starts with a name or a path keeps its case. */
export const sentence = (text: string) =>
  (/^[a-z]+ /.test(text) ? capital(text) : text) + (/[.!?]$/.test(text) ? '' : '.');

/** Joins the facts that are known. */
export const facts = (...parts: (string | false | null | undefined)[]) =>
  parts.filter(Boolean).join(' · ');

export const isWebLink = (address: string) => /^https?:\/\//i.test(address);
