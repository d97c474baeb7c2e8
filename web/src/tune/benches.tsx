import { useAction } from '../api/hooks';
import { cancel, isActive, start, tasksOf } from '../api/tasks';
import type { BenchRow, Model } from '../api/types';
import { Bars, type Bar } from '../charts/bars';
import { Lines } from '../charts/lines';
import { bytes, count, duration, facts, figure, percent, whole } from '../format';
import { IconButton } from '../ui/buttons';
import { Group, Row, Stat } from '../ui/layout';
import { Problem } from '../ui/notice';
import { Progress } from '../ui/progress';

type Rows = { rows: BenchRow[] };

const Time = ({ label, ms }: { label: string; ms?: number | null }) =>
  ms != null && <Stat label={label} value={duration(ms)} />;

const Latency = ({ rows: [prefill, decode] }: Rows) => (
  <div class="stats">
    <Time label="First token" ms={prefill?.first_token_ms} />
    <Time label="Median token" ms={decode?.p50_ms} />
    <Time label="P95 token" ms={decode?.p95_ms} />
  </div>
);

const ColdStart = ({ rows: [row] }: Rows) => (
  <Time label="To the first token" ms={row?.cold_start_ms} />
);

function Sustained({ rows: [row] }: Rows) {
  const { windows = [], sustained_ratio, recovered_ratio } = row!;
  const points = windows.map(({ seconds, ts }) => ({ x: seconds, y: ts, samples: [ts] }));
  const last = windows.at(-1)?.after;
  const celsius = last?.cpu_celsius ?? last?.battery_celsius;
  return (
    <>
      <Lines lines={[{ name: 'Decode', points }]} xUnit="seconds" yUnit="tokens/s" />
      <div class="stats">
        {sustained_ratio != null && <Stat label="Speed kept" value={percent(sustained_ratio)} />}
        {recovered_ratio != null && <Stat label="After a rest" value={percent(recovered_ratio)} />}
        {celsius != null && <Stat label="At the end" value={`${whole(celsius)} °C`} />}
      </div>
    </>
  );
}

const barOf = (row: BenchRow, label: string, remark?: string | false): Bar => ({
  label,
  value: row.median_ts,
  samples: row.samples_ts,
  spread: row.spread,
  leads: true,
  remark: facts(remark, row.tokens_per_joule != null && `${figure(row.tokens_per_joule)} tok/J`),
});

const Pressure = ({ rows }: Rows) => (
  <Bars
    unit="tokens/s"
    bars={rows.map((row) =>
      row.pressure_threads
        ? barOf(
            row,
            'Under load',
            `Beside ${count(row.pressure_threads, 'thread')} and ${bytes(row.pressure_bytes)}`,
          )
        : barOf(row, 'Alone'),
    )}
  />
);

const Quantizations = ({ rows }: Rows) =>
  ['Decode', 'Prefill'].map((phase) => (
    <div key={phase} class="stage">
      <h3>{phase}</h3>
      <Bars
        unit="tokens/s"
        bars={rows
          .filter((row) => row.n_gen > 0 === (phase === 'Decode'))
          .map((row) => barOf(row, row.quantization ?? row.model_filename, bytes(row.model_size)))}
      />
    </div>
  ));

const tests = [
  { test: 'latency', title: 'Latency', detail: 'Time to the first token, and P95', View: Latency },
  {
    test: 'cold',
    title: 'Cold start',
    detail: 'Loading the model, and one token',
    View: ColdStart,
  },
  {
    test: 'sustained',
    title: 'Sustained speed',
    detail: 'Two minutes without a break',
    View: Sustained,
  },
  {
    test: 'pressure',
    title: 'Pressure',
    detail: 'Decode while other work competes',
    View: Pressure,
  },
  {
    test: 'quantizations',
    title: 'Quantizations',
    detail: 'This model’s files, side by side',
    View: Quantizations,
  },
];

function Bench({ model, test, title, detail, View }: (typeof tests)[number] & { model: Model }) {
  const { run, failure } = useAction();
  const request = { model: model.name, test };
  const task = tasksOf('bench').findLast(
    (task) => task.request.model === model.name && task.request.test === test,
  );
  const isRunning = task && isActive(task);
  const isAlone = test === 'quantizations' && !model.siblings.length;
  return (
    <div class="item">
      <Row title={title} detail={isAlone ? 'Download another quantization to compare' : detail}>
        <IconButton
          icon={isRunning ? 'close' : 'play'}
          label={`${isRunning ? 'Cancel' : 'Run'}: ${title}`}
          disabled={isAlone}
          onClick={() => run(isRunning ? cancel(task) : start('benches', request))}
        />
      </Row>
      {isRunning && <Progress task={task} />}
      {!!task?.events.length && <View rows={task.events.map(({ row }) => row)} />}
      <Problem failure={failure ?? task?.error} />
    </div>
  );
}

export const Benches = ({ model }: { model: Model }) => (
  <Group title="More tests" note="Every run is kept in the Lab.">
    {tests.map((test) => (
      <Bench key={model.name + test.test} model={model} {...test} />
    ))}
  </Group>
);
