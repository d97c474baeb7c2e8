import { useQuery } from '../api/hooks';
import type { Device } from '../api/types';
import { Shares } from '../charts/shares';
import { bytes, capital, count, facts, sentence, whole } from '../format';
import { Icon } from '../ui/icon';
import { Badge, Group, Page, Row, Stat } from '../ui/layout';
import { Answer } from '../ui/notice';

function Cores({ chip, clusters, allowed_cpus }: Device) {
  const total = clusters.flatMap(({ cpus }) => cpus).length;
  return (
    <Group padded>
      <div>
        <h2 class="headline">{chip ?? 'Unknown chip'}</h2>
        <p class="muted">
          {facts(
            count(total, 'core'),
            allowed_cpus.length < total && `palmtune may use ${allowed_cpus.length}`,
          )}
        </p>
      </div>
      {[...clusters].reverse().map(({ cpus, core_type, max_mhz }, rank) => (
        <div key={rank} class={`cluster cluster-${Math.min(rank, 2)}`}>
          <span>{core_type === chip ? 'Cores' : core_type}</span>
          <span class="muted">
            {max_mhz ? `${(max_mhz / 1000).toFixed(2)} GHz` : 'Clock unknown'}
          </span>
          <ul aria-label="Cores">
            {cpus.map((cpu) => (
              <li key={cpu} class={allowed_cpus.includes(cpu) ? undefined : 'barred'}>
                {cpu}
                {!allowed_cpus.includes(cpu) && <span class="unseen"> (not allowed)</span>}
              </li>
            ))}
          </ul>
        </div>
      ))}
    </Group>
  );
}

const Kernels = (device: Device) => (
  <Group title="Kernels, until a model is tuned">
    <Row title="Kernels" detail={`Can run ${device.kernels.join(', ')}`}>
      <Badge tone="good">{device.default_kernels}</Badge>
    </Row>
    <Row title="Threads">
      {device.default_threads.prefill} prefill, {device.default_threads.decode} decode
    </Row>
  </Group>
);

const Features = ({ features, missing_features }: Device) => (
  <Group title="Features" padded>
    <ul class="checklist">
      {[...features, ...missing_features].map((name, i) => (
        <li key={name} class={i < features.length ? undefined : 'muted'}>
          <Icon name={i < features.length ? 'check' : 'minus'} />
          {name}
          <span class="unseen">{i < features.length ? ' is present' : ' is missing'}</span>
        </li>
      ))}
    </ul>
  </Group>
);

const tones = { candidate: undefined, measured: 'good', rejected: 'bad' } as const;

const Accelerators = ({ accelerators, missing_accelerators, builds }: Device) => (
  <Group title="Accelerators">
    {accelerators.map(({ name, build, description, state, rejection }) => (
      <Row key={build + name} title={name} detail={facts(description, `build ${build}`, rejection)}>
        <Badge tone={tones[state]}>{capital(state)}</Badge>
      </Row>
    ))}
    {missing_accelerators.map(({ kind, reason }) => (
      <Row key={kind} title={kind} detail={sentence(reason)}>
        <Badge>Absent</Badge>
      </Row>
    ))}
    {builds.map(({ name, version, error }) => (
      <Row key={name} title={`llama.cpp build “${name}”`} detail={error ?? version}>
        {error && <Badge tone="bad">Broken</Badge>}
      </Row>
    ))}
  </Group>
);

function Memory({ memory_bytes: total, available_bytes: free, memory_limited }: Device) {
  return (
    <Group title="Memory" note={memory_limited && 'A container limits it.'} padded>
      {total == null || free == null ? (
        <p class="muted">This system does not tell its memory.</p>
      ) : (
        <>
          <p>
            <strong>{bytes(free)}</strong> free <span class="muted">of {bytes(total)}</span>
          </p>
          <Shares parts={[['In use', total - free]]} total={total} show={bytes} />
        </>
      )}
    </Group>
  );
}

const Reading = ({ of, unit, label }: { of: number | null; unit: string; label: string }) =>
  of != null && <Stat value={whole(of) + unit} label={label} />;

const Power = ({ sensors }: Device) => (
  <Group
    title="Battery and heat"
    note={sensors.power_unavailable && `Energy cannot be measured: ${sensors.power_unavailable}.`}
    padded
  >
    {(sensors.battery_percent ?? sensors.battery_celsius ?? sensors.cpu_celsius) == null ? (
      <p class="muted">This system tells neither its charge nor its temperature.</p>
    ) : (
      <div class="stats">
        <Reading
          of={sensors.battery_percent}
          unit="%"
          label={sensors.supply === 'plugged in' ? 'Plugged in' : 'Charge'}
        />
        <Reading of={sensors.battery_celsius} unit=" °C" label="Battery" />
        <Reading of={sensors.cpu_celsius} unit=" °C" label="Processor" />
        {sensors.thermal_status && (
          <Stat value={capital(sensors.thermal_status)} label="Throttling" />
        )}
      </div>
    )}
  </Group>
);

export const DeviceTab = () => (
  <Page title="Device">
    <Answer to={useQuery<Device>('device')}>
      {(device) =>
        [Cores, Features, Kernels, Memory, Power, Accelerators].map((Part, i) => (
          <Part key={i} {...device} />
        ))
      }
    </Answer>
  </Page>
);
