import { signal } from '@preact/signals';
import { useAction, useQuery } from '../api/hooks';
import type { Device, Model } from '../api/types';
import { Button } from '../ui/buttons';
import { Segments, Toggle } from '../ui/fields';
import { Group, scrollToTop } from '../ui/layout';
import { Notice, Problem } from '../ui/notice';
import { startSweep } from './sweeps';

const goals = {
  speed: 'The most tokens a second.',
  battery: 'The most tokens for each joule. Unplug first.',
  steady: 'The most even pace, once the device is warm.',
};
const efforts = {
  quick: 'About a minute. It finds the large gains.',
  normal: 'Several minutes. It finds the small ones too.',
  full: 'Up to two hours, with long prompts.',
};
const namesOf = <T extends object>(table: T) => Object.keys(table) as (keyof T)[];

const goal = signal<keyof typeof goals>('speed');
const effort = signal<keyof typeof efforts>('quick');
const backends = signal(true);

export function Plan({ model, isFirst }: { model: Model; isFirst: boolean }) {
  const { run, busy, failure } = useAction();
  const device = useQuery<Device>('device').data;
  const hasNoBuild = device?.builds.length === 0;
  const noPower = goal.value === 'battery' && device?.sensors.power_unavailable;
  const options = { goal: goal.value, effort: effort.value, backends: backends.value };
  return (
    <>
      <Group title={isFirst ? undefined : 'Another sweep'}>
        <div class="row stack">
          <Segments
            label="Goal"
            options={namesOf(goals)}
            value={goal.value}
            onChange={(value) => (goal.value = value)}
          />
          <p class="muted">{goals[goal.value]}</p>
          {noPower && <Notice tone="warn">Energy cannot be measured: {noPower}.</Notice>}
        </div>
        <div class="row stack">
          <Segments
            label="Effort"
            options={namesOf(efforts)}
            value={effort.value}
            onChange={(value) => (effort.value = value)}
          />
          <p class="muted">{efforts[effort.value]}</p>
        </div>
        <Toggle
          title="Test and compare backends"
          detail={
            hasNoBuild
              ? 'Needs a build of llama.cpp'
              : 'Races llama.cpp on the CPU and each accelerator'
          }
          on={!hasNoBuild && backends.value}
          disabled={hasNoBuild}
          onChange={(on) => (backends.value = on)}
        />
      </Group>
      <Problem failure={failure} />
      <Button
        kind={isFirst ? 'primary' : undefined}
        icon="tune"
        disabled={busy}
        onClick={() => run(startSweep(model.name, options).then(scrollToTop))}
      >
        {isFirst ? 'Start tuning' : 'Tune again'}
      </Button>
    </>
  );
}
