// A sweep's configs, charted as their samples land.
import { useState } from 'preact/hooks';
import { isActive } from '../api/tasks';
import type { Arm, ArmTest, Settings, Sweep } from '../api/types';
import { Bars, type Bar } from '../charts/bars';
import { capital, count, duration, facts, figure } from '../format';
import { Segments } from '../ui/fields';
import { Fold, Group } from '../ui/layout';

const prefixes = { decode: 'tg', prefill: 'pp' };
type Phase = keyof typeof prefixes;

/** Only what bears on the phase. */
function describe(settings: Settings, phase: Phase) {
  const { kernels, build, device, layers, flash_attention, kv_type, batch } = settings;
  const cpus = settings[`${phase}_cpus`];
  return facts(
    String(kernels ?? build),
    !!device && `${layers} layers on ${device}`,
    count(Number(settings[`${phase}_threads`]), 'thread') + (cpus ? ` on ${cpus}` : ''),
    String(kv_type),
    !!flash_attention && 'flash',
    phase === 'prefill' && `batch ${batch}`,
  );
}

function barsOf(arms: Arm[], phase: Phase): Bar[] {
  const bars = arms.flatMap((arm) => {
    const testIn = (unit: ArmTest['unit']) =>
      arm.tests.find((test) => test.name.startsWith(prefixes[phase]) && test.unit === unit);
    const speed = testIn('tokens/s');
    const energy = testIn('tokens/J')?.median;
    const p95 = testIn('ms')?.median;
    if (!speed && !arm.rejection) return [];
    return {
      label: describe(arm.settings, phase),
      value: speed?.median,
      samples: speed?.samples ?? [],
      spread: speed?.spread,
      problem: arm.rejection,
      remark: facts(
        arm.stage === 'confirmation' && capital(arm.name),
        energy != null && `${figure(energy)} tok/J`,
        p95 != null && `P95 ${duration(p95)}`,
      ),
    };
  });
  const fastest = Math.max(...bars.map((bar) => (bar.problem ? 0 : (bar.value ?? 0))));
  return bars.map((bar) => ({ ...bar, leads: bar.value === fastest }));
}

export function Arms({ sweep }: { sweep: Sweep }) {
  const [phase, setPhase] = useState<Phase>('decode');
  const arms = [...new Map(sweep.events.map(({ arm }) => [arm.id, arm])).values()];
  if (!arms.length) return null;
  const stages = [...new Set(arms.map(({ stage }) => stage))]
    .map((name) => ({
      name,
      bars: barsOf(
        arms.filter(({ stage }) => stage === name),
        phase,
      ),
    }))
    .filter(({ bars }) => bars.length);
  const charts = (
    <div class="stack">
      <Segments label="Phase" options={['decode', 'prefill']} value={phase} onChange={setPhase} />
      {/* The stage that is running stays in view. */}
      {(isActive(sweep) ? stages.reverse() : stages).map(({ name, bars }) => (
        <div key={name} class="stage">
          <h3>{capital(name)}</h3>
          <Bars bars={bars} unit="tokens/s" />
        </div>
      ))}
      <p class="muted">A bar is the median. Each dot is one sample.</p>
    </div>
  );
  if (isActive(sweep)) return <Group padded>{charts}</Group>;
  return (
    <Group>
      <Fold title={`All ${arms.length} configs`}>{charts}</Fold>
    </Group>
  );
}
