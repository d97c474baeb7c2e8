import { save } from '../api/client';
import { useAction } from '../api/hooks';
import type { LabEntry, Ladder, Scaling } from '../api/types';
import { Bars } from '../charts/bars';
import { Lines } from '../charts/lines';
import { difference, facts, isWebLink, moment, times } from '../format';
import { Button } from '../ui/buttons';
import { Group, Page } from '../ui/layout';
import { Problem } from '../ui/notice';

export const modelOf = ({ model }: LabEntry) =>
  model.file.replace(/\.gguf$/i, '') + (model.stand_in ? ' (stand-in)' : '');

/** llama-bench's names, such as "pp128 @ d256", in words. */
const describeTest = (test: string) =>
  test
    .replace(/^pp(\d+)/, 'Prefill, $1 tokens')
    .replace(/^tg(\d+)/, 'Decode, $1 tokens')
    .replace(/ ?@ ?d(\d+)/, ' at depth $1');

function Origin({ entry: { source, file, number } }: { entry: LabEntry }) {
  const { run, failure } = useAction();
  const href = file ? encodeURIComponent(file) : source && isWebLink(source) && source;
  if (href)
    return (
      <a class="button plain" href={href} target="_blank" rel="noreferrer">
        {file ? 'Raw JSON' : 'Source'}
      </a>
    );
  return (
    <>
      <Button kind="plain" onClick={() => run(save(`results/${number}`, `result-${number}.json`))}>
        Raw JSON
      </Button>
      <Problem failure={failure} />
    </>
  );
}

const Rungs = ({ rungs, unit }: Ladder) => (
  <Bars
    unit={unit}
    bars={rungs.map((rung, i) => ({
      ...rung,
      label: rung.name,
      value: rung.mean,
      leads: i === rungs.length - 1,
      remark: facts(
        i === 0 ? rung.engine : rung.gain != null && `${times(rung.gain)} the lowest`,
        i > 1 && rung.step != null && `${difference(rung.step)} this step`,
        rung.unsafe && 'too noisy to publish',
      ),
    }))}
  />
);

const topOf = ({ points }: Scaling['curves'][number]) =>
  Math.max(...points.map(({ mean }) => mean));

// The highest curve comes first, and so has the colour of the leading bar.
const Curves = ({ curves, unit }: Scaling) => (
  <Lines
    xUnit="threads"
    yUnit={unit}
    lines={[...curves]
      .sort((a, b) => topOf(b) - topOf(a))
      .map(({ name, points }) => ({
        name,
        points: points.map(({ threads, mean, samples }) => ({ x: threads, y: mean, samples })),
      }))}
  />
);

export const EntryPage = ({ entry }: { entry: LabEntry }) => (
  <Page title={entry.device.name} back="lab">
    <div class="note">
      <p class="row-title">{modelOf(entry)}</p>
      <p class="muted">{entry.credit ?? entry.program}</p>
      <p class="muted">{moment(entry.time)}</p>
    </div>
    {entry.ladders.map((ladder, i) => {
      const scaling = entry.scaling.find((s) => s.test === ladder.test && s.unit === ladder.unit);
      return (
        <Group key={i} title={describeTest(ladder.test)} padded>
          <Rungs {...ladder} />
          {scaling && <Curves {...scaling} />}
          <Origin entry={entry} />
        </Group>
      );
    })}
    {entry.ladders.length ? (
      <p class="muted note">A bar is the mean at its best settings. Each dot is one repeat.</p>
    ) : (
      <Group padded>
        <p class="muted">This run ended before it had a figure.</p>
        <Origin entry={entry} />
      </Group>
    )}
  </Page>
);
