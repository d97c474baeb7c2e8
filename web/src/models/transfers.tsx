// Files that are not models yet: downloads and imports that have not finished, and broken files.
import { signal } from '@preact/signals';
import { change, modelPath } from '../api/client';
import { useAction } from '../api/hooks';
import { cancel, isActive, tasksOf } from '../api/tasks';
import type { Download, Models, Task } from '../api/types';
import { bytes, sentence } from '../format';
import { DeleteButton, IconButton } from '../ui/buttons';
import { Fold, Group, Row } from '../ui/layout';
import { Problem } from '../ui/notice';
import { Progress } from '../ui/progress';
import { download, downloadOf } from './downloads';

const dismissed = signal<ReadonlySet<number>>(new Set());
const dismiss = ({ id }: Task) => void (dismissed.value = new Set(dismissed.value).add(id));

type TransferProps = { source?: string; task?: Download; part?: Models['unfinished'][number] };

function Transfer({ source, task, part }: TransferProps) {
  const { run, failure } = useAction();
  const isRunning = task && isActive(task);
  const discard = async () => {
    if (part) await change('DELETE', modelPath(part.name));
    if (task) dismiss(task);
  };
  return (
    <div class="item">
      <Row
        title={source ?? part!.name}
        detail={!isRunning && (part ? `Paused at ${bytes(part.size)}` : 'Not downloaded')}
      >
        {!isRunning && <IconButton icon="trash" label="Discard" onClick={() => run(discard())} />}
        {source && (
          <IconButton
            icon={isRunning ? 'pause' : 'play'}
            label={isRunning ? 'Pause' : 'Resume'}
            onClick={() => run(isRunning ? cancel(task) : download(source))}
          />
        )}
      </Row>
      {isRunning && <Progress task={task} />}
      <Problem failure={failure ?? task?.error} />
    </div>
  );
}

export function Transfers({ unfinished }: Models) {
  const sources = new Set(tasksOf('download').map(({ request }) => request.source));
  const tried = [...sources]
    .map((source) => ({
      source,
      task: downloadOf(source)!,
      part: unfinished.find((part) => part.source === source),
    }))
    .filter(({ task, part }) => part ?? (task.state !== 'done' && !dismissed.value.has(task.id)));
  const earlier = unfinished
    .filter(({ source }) => !source || !sources.has(source))
    .map((part) => ({ source: part.source, part }));
  const transfers: TransferProps[] = [...tried, ...earlier];
  if (!transfers.length) return null;
  return (
    <Group title="Downloads">
      {transfers.map((transfer) => (
        <Transfer key={transfer.source ?? transfer.part?.name} {...transfer} />
      ))}
    </Group>
  );
}

export function Imports() {
  const imports = tasksOf('import').filter(
    (task) => (isActive(task) || task.error) && !dismissed.value.has(task.id),
  );
  if (!imports.length) return null;
  return (
    <Group title="Imports">
      {imports.map((task) => (
        <div key={task.id} class="item">
          <Row title={task.request.file}>
            {task.error && (
              <IconButton icon="close" label="Dismiss" onClick={() => dismiss(task)} />
            )}
          </Row>
          {task.error ? <Problem failure={task.error} /> : <Progress task={task} />}
        </div>
      ))}
    </Group>
  );
}

export function Unusable({ unusable }: Models) {
  const { run, failure } = useAction();
  if (!unusable.length) return null;
  return (
    <Group title="Files that cannot be used">
      {unusable.map(({ name, size, problem }) => (
        <Fold key={name} title={name}>
          <div class="stack">
            <p class="muted">{sentence(problem)}</p>
            <DeleteButton
              what={bytes(size)}
              onDelete={() => run(change('DELETE', modelPath(name)))}
            />
            <Problem failure={failure} />
          </div>
        </Fold>
      ))}
    </Group>
  );
}
