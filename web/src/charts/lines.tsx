import { figure } from '../format';

export type Line = { name: string; points: { x: number; y: number; samples: number[] }[] };

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [330, 190, 40, 318, 22, 152];
const STYLES = 5;

/** Round numbers from zero to at least `most`. */
function ticksTo(most: number, isWhole = false) {
  const rough = Math.max(most / 5, isWhole ? 1 : 1e-3);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  const length = Math.max(Math.ceil(most / step), 1) + 1;
  return Array.from({ length }, (_, i) => Number((i * step).toPrecision(3)));
}

/** Lines through the means, with a dot for every sample. Both axes start at zero. */
export function Lines({ lines, xUnit, yUnit }: { lines: Line[]; xUnit: string; yUnit: string }) {
  const points = lines.flatMap((line) => line.points);
  const xTicks = ticksTo(
    points.reduce((most, { x }) => Math.max(most, x), 0),
    true,
  );
  const yTicks = ticksTo(points.reduce((most, { samples }) => Math.max(most, ...samples), 0));
  const left = (x: number) => LEFT + ((RIGHT - LEFT) * x) / xTicks.at(-1)!;
  const top = (y: number) => BOTTOM - ((BOTTOM - TOP) * y) / yTicks.at(-1)!;
  const inWords = lines.map(
    ({ name, points }) =>
      `${name}: ${points.map((p) => `${figure(p.y)} at ${figure(p.x)}`).join(', ')}`,
  );
  return (
    <figure class="lines">
      <svg
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        role="img"
        aria-label={`${yUnit} by ${xUnit}. ${inWords.join('. ')}`}
      >
        <text x="0" y="10">
          {yUnit}
        </text>
        <text x={(LEFT + RIGHT) / 2} y={HEIGHT - 4} text-anchor="middle">
          {xUnit}
        </text>
        {yTicks.map((y) => (
          <g key={y}>
            <line x1={LEFT} x2={RIGHT} y1={top(y)} y2={top(y)} />
            <text x={LEFT - 8} y={top(y) + 4} text-anchor="end">
              {y}
            </text>
          </g>
        ))}
        {xTicks.map((x) => (
          <text key={x} x={left(x)} y={BOTTOM + 17} text-anchor="middle">
            {x}
          </text>
        ))}
        {lines.map((line, i) => (
          <g key={i} class={`series series-${i % STYLES}`}>
            <polyline points={line.points.map(({ x, y }) => `${left(x)},${top(y)}`).join(' ')} />
            {line.points.map(({ x, samples }) =>
              samples.map((y, j) => <circle key={j} cx={left(x)} cy={top(y)} r="2.5" />),
            )}
          </g>
        ))}
      </svg>
      {lines.length > 1 && (
        <figcaption class="legend">
          {lines.map((line, i) => (
            <span key={i}>
              <svg class={`series series-${i % STYLES}`} aria-hidden="true">
                <polyline points="1,5 21,5" />
              </svg>
              {line.name}
            </span>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
