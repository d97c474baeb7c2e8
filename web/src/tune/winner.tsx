import { change } from '../api/client';
import { useAction } from '../api/hooks';
import type { Best, Findings, Model, Sweep, SweepResult } from '../api/types';
import { chatWith } from '../chat/session';
import { capital, facts, figure, percent, rate, times } from '../format';
import { backendName } from '../models/facts';
import { Button } from '../ui/buttons';
import { Badge, Group, Row, Stat } from '../ui/layout';
import { Notice, Problem } from '../ui/notice';

const outcomes = {
  better: 'A fresh run confirmed that it beats the default.',
  tie: 'It is as fast as the default, and cheaper.',
  default: 'Nothing beat the default settings.',
  'default rejected': 'The default settings failed here.',
};

function Levers({ effects }: Findings) {
  if (!effects.length) return null;
  return (
    <Group title="What each lever gave" note="The winner’s score, against that of another setting.">
      {effects.map(({ lever, setting, score, flat }) => (
        <Row key={lever + setting} title={capital(lever)} detail={`Against ${setting}`}>
          {flat ? (
            <Badge>A tie</Badge>
          ) : (
            <Badge tone={score < 1 ? 'good' : 'warn'}>{times(1 / score)}</Badge>
          )}
        </Row>
      ))}
    </Group>
  );
}

const BestRow = ({ title, best }: { title: string; best: Best }) => (
  <Row
    title={title}
    detail={facts(
      backendName(best.backend),
      best.watts != null && `${figure(best.watts)} W`,
      best.sustained_ratio != null && `keeps ${percent(best.sustained_ratio)}`,
    )}
  >
    {rate(best.ts)}
  </Row>
);

const Backends = ({ comparison }: Findings) =>
  comparison && (
    <Group title="Backends">
      <Row title="Winner">{backendName(comparison.backend)}</Row>
      <BestRow title="Best decode" best={comparison.decode} />
      <BestRow title="Best prefill" best={comparison.prefill} />
    </Group>
  );

function Caveats({ noisy, drifted, unsafe_to_publish }: Findings) {
  const caveats = [
    noisy &&
      'Noise may have hidden gains of a few percent. A longer sweep on an idle device would tell.',
    unsafe_to_publish && 'The samples vary too much to publish these speeds.',
    drifted && 'The device’s speed drifted, which the order of the trials cancels.',
  ].filter(Boolean);
  return caveats.length ? <p class="muted note">{caveats.join(' ')}</p> : null;
}

type WinnerProps = { sweep: Sweep; result: SweepResult; model: Model };

export function Winner({ sweep, result, model }: WinnerProps) {
  const { run, busy, failure } = useAction();
  const { verdict } = result;
  // Its ratio would show noise as a gain.
  const isTie = !verdict.comparison && verdict.outcome !== 'better';
  const apply = () => run(change('POST', `tasks/${sweep.id}/apply`));
  return (
    <>
      <section class="card padded winner">
        <h2>The winner</h2>
        <p class="big">
          {figure(verdict.decode_ts)} <span>tok/s</span>
        </p>
        <p class="config">{verdict.label}</p>
        <div class="stats">
          <Stat value={figure(verdict.prefill_ts)} label="tok/s prefill" />
          {verdict.gain_over_generic && (
            <Stat value={times(verdict.gain_over_generic.score)} label="over generic" />
          )}
          {verdict.gain_over_default && !isTie && (
            <Stat value={times(verdict.gain_over_default.score)} label="over default" />
          )}
        </div>
        {!verdict.comparison && <p class="muted">{outcomes[verdict.outcome]}</p>}
        <Problem failure={failure} />
        {result.applied && result.overruled && (
          <Notice tone="warn">
            This model’s backend is set by hand. Set it to Auto in Models to use the winner.
          </Notice>
        )}
        {!result.applied ? (
          <Button kind="primary" icon="check" onClick={() => busy || apply()}>
            Apply
          </Button>
        ) : (
          <Button
            kind="primary"
            icon="chat"
            disabled={model.stand_in}
            onClick={() => run(chatWith(model.name))}
          >
            {model.stand_in ? 'Applied' : 'Applied. Start chatting'}
          </Button>
        )}
      </section>
      <Caveats {...verdict} />
      <Backends {...verdict} />
      <Levers {...verdict} />
    </>
  );
}
