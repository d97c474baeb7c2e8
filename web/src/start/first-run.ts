// One tap downloads a model and then tunes it. The wish outlasts a reload.
import { effect, untracked } from '@preact/signals';
import { tasksOf } from '../api/tasks';
import { download } from '../models/downloads';
import { go, route } from '../route';
import { startSweep } from '../tune/sweeps';

const WISH = 'palmtune tune after';

export function downloadAndTune(source: string) {
  sessionStorage.setItem(WISH, source);
  return download(source);
}

export function tuneAfterFirstDownload() {
  effect(() => {
    const model = tasksOf('download').findLast(
      ({ request }) => request.source === sessionStorage.getItem(WISH),
    )?.result?.name;
    if (!model) return;
    sessionStorage.removeItem(WISH);
    untracked(() => {
      if (route.value.tab === 'chat') go('tune');
      // If this is refused, the Tune tab's own button says why.
      startSweep(model).catch(() => {});
    });
  });
}
