type SharesProps = { parts: [string, number][]; total: number; show: (value: number) => string };

/** The parts of a whole, as one bar with a legend. */
export function Shares({ parts, total, show }: SharesProps) {
  const present = parts.filter(([, value]) => value > 0);
  const width = (some: typeof parts) =>
    `${(100 * some.reduce((sum, [, value]) => sum + value, 0)) / total}%`;
  return (
    <figure class="shares">
      <svg aria-hidden="true">
        {present.map((part, i) => (
          <rect
            key={i}
            class={`series-${i}`}
            x={width(present.slice(0, i))}
            width={width([part])}
            height="100%"
          />
        ))}
      </svg>
      <figcaption class="legend">
        {present.map(([name, value], i) => (
          <span key={i}>
            <i class={`series-${i}`} /> {name} {show(value)}
          </span>
        ))}
      </figcaption>
    </figure>
  );
}

export const Ring = ({ fraction }: { fraction: number }) => (
  <svg class={fraction > 0.9 ? 'ring full' : 'ring'} viewBox="0 0 24 24" aria-hidden="true">
    <circle cx="12" cy="12" r="9" />
    <circle cx="12" cy="12" r="9" pathLength="1" stroke-dasharray={`${fraction} 2`} />
  </svg>
);
