import type { Task } from '../api/types';
import { capital, percent } from '../format';

const ahead = {
  sweep: 'the sweep to finish, to keep its timings true',
  bench: 'the test to finish, to keep its timings true',
  api: 'a request to the API',
  load: 'the model to load',
  reply: 'another reply',
  download: 'a download',
  import: 'an import',
};

export function Progress({ task }: { task: Task }) {
  const isWaiting = task.state === 'waiting';
  const step = isWaiting && task.behind ? `waiting for ${ahead[task.behind]}` : task.step;
  return (
    <div class="progress">
      <span class="muted">{capital(step || 'starting')}</span>
      {!isWaiting && (
        <>
          <span class="muted">{percent(task.fraction)}</span>
          <progress value={task.fraction} aria-label="Progress" />
        </>
      )}
    </div>
  );
}
