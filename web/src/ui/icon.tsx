// Strokes on a grid of 24.
const paths = {
  chat: 'M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-6l-4 3.5V17a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4z',
  models: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  tune: 'M5 19a9 9 0 1 1 14 0M12 13.5l4-5M12 13a.8.8 0 1 0 .1 0',
  lab: 'M8.5 3h7M10 3v6l-5.3 9a2 2 0 0 0 1.7 3h11.2a2 2 0 0 0 1.7-3L14 9V3M7 15h10',
  device:
    'M8 6h8a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM10 3v3m4-3v3m-4 12v3m4-3v3M3 10h3m-3 4h3m12-4h3m-3 4h3',
  settings: 'M4 7h8m5 0h3M4 17h3m5 0h8M14.5 4.5a2.5 2.5 0 1 0 .01 0M9.5 14.5a2.5 2.5 0 1 0 .01 0',
  history: 'M4 7h16M4 12h16M4 17h9',
  more: 'M5 11.3a.7.7 0 1 0 .01 0M12 11.3a.7.7 0 1 0 .01 0M19 11.3a.7.7 0 1 0 .01 0',
  add: 'M12 5v14M5 12h14',
  close: 'M6 6l12 12M18 6L6 18',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  minus: 'M7 12h10',
  back: 'M14.5 5.5L8 12l6.5 6.5',
  next: 'M9.5 6l6 6-6 6',
  down: 'M6.5 9.5L12 15l5.5-5.5',
  send: 'M12 19V5m-6 6l6-6 6 6',
  stop: 'M7 7h10v10H7z',
  pause: 'M9 6v12m6-12v12',
  play: 'M8 5.5v13L18.5 12z',
  copy: 'M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2zM5 14.7A2 2 0 0 1 4 13V6a2 2 0 0 1 2-2h7a2 2 0 0 1 1.7 1',
  edit: 'M4 20l1-4.5L16 4.5a2.5 2.5 0 0 1 3.5 3.5L8.5 19zM14 6.5l3.5 3.5',
  again: 'M19.5 14a7.8 7.8 0 1 1-1.5-7l2 2m0-5v5h-5',
  download: 'M12 4v11m-5-4.5l5 5 5-5M5 20h14',
  upload: 'M12 16V5m-5 4.5l5-5 5 5M5 20h14',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  alert: 'M12 3a9 9 0 1 0 .01 0M12 7.5v5.5m0 3.3v.2',
  info: 'M12 3a9 9 0 1 0 .01 0M12 11v5.5m0-9v.2',
};

export type IconName = keyof typeof paths;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
    <path d={paths[name]} />
  </svg>
);
