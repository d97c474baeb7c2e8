import { facts, figure, percent, sentence } from '../format';

export type Bar = {
  label: string;
  /** Missing while there is no sample. */
  value?: number;
  samples: number[];
  spread?: number | null;
  remark?: string | false;
  problem?: string | null;
  leads?: boolean;
};

const spreadOf = ({ samples, spread }: Bar) =>
  samples.length === 1 ? 'one sample' : spread != null && `spread ${percent(spread)}`;

function Strip({ bar, most }: { bar: Bar; most: number }) {
  const at = (value: number) => `${(98 * value) / most}%`;
  return (
    <svg class="strip" role="img" aria-label={`Samples: ${bar.samples.map(figure).join(', ')}`}>
      <rect width={at(bar.value ?? 0)} height="100%" rx="5" />
      {bar.samples.map((sample, i) => (
        <circle key={i} cx={at(sample)} cy="50%" r="2.5" />
      ))}
    </svg>
  );
}

/** Bars from zero on one scale, with a dot for every sample. */
export function Bars({ bars, unit }: { bars: Bar[]; unit: string }) {
  const most = bars.reduce((most, bar) => Math.max(most, ...bar.samples), Number.MIN_VALUE);
  return (
    <ul class="bars">
      {bars.map((bar, i) => (
        <li key={i} class={bar.leads ? 'leads' : undefined}>
          <span class="bar-label">{bar.label}</span>
          {bar.value != null && (
            <>
              <span class="bar-value">
                <strong>{figure(bar.value)}</strong> {unit.replace('tokens', 'tok')}
              </span>
              <Strip bar={bar} most={most} />
            </>
          )}
          <span class="bar-remark">
            {bar.problem ? sentence(`rejected: ${bar.problem}`) : facts(bar.remark, spreadOf(bar))}
          </span>
        </li>
      ))}
    </ul>
  );
}
