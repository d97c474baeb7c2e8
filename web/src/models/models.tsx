import { useState } from 'preact/hooks';
import { useQuery } from '../api/hooks';
import type { Models } from '../api/types';
import { Shares } from '../charts/shares';
import { bytes, facts } from '../format';
import { Button } from '../ui/buttons';
import { Group, Page, Row } from '../ui/layout';
import { Answer } from '../ui/notice';
import { AddSheet } from './add';
import { Catalog } from './catalog';
import { describeModel, FitBadge } from './facts';
import { ModelSheet } from './model';
import { Imports, Transfers, Unusable } from './transfers';

function Library({ library }: Models) {
  const [open, setOpen] = useState<string>();
  return (
    <>
      <Group title="On this device">
        {library.map((model) => (
          <Row
            key={model.name}
            title={model.name}
            detail={facts(model.default && 'Default', bytes(model.size), describeModel(model))}
            onClick={() => setOpen(model.name)}
          >
            <FitBadge verdict={model.verdict} />
          </Row>
        ))}
        {!library.length && <Row title="No model yet" detail="Pick one from the catalog below." />}
      </Group>
      {open && <ModelSheet name={open} onClose={() => setOpen(undefined)} />}
    </>
  );
}

const Storage = ({ storage }: Models) => (
  <Group title="Storage" padded>
    <p>
      <strong>{bytes(storage.total)}</strong> in use
      {storage.free != null && <span class="muted">, {bytes(storage.free)} free</span>}
    </p>
    <Shares
      total={storage.total}
      show={bytes}
      parts={[
        ['Models', storage.models],
        ['Packed weights', storage.packed],
        ['Downloads', storage.downloads],
        ['Stand-ins', storage.stand_ins],
        ['Saved chat state', storage.states],
      ]}
    />
  </Group>
);

export function ModelsTab() {
  const [isAdding, setAdding] = useState(false);
  return (
    <Page title="Models">
      <Answer to={useQuery<Models>('models')}>
        {(models) => (
          <>
            <Transfers {...models} />
            <Imports />
            <Library {...models} />
            <Button icon="add" onClick={() => setAdding(true)}>
              Add from a link or a file
            </Button>
            <Unusable {...models} />
            <Catalog {...models} />
            <Storage {...models} />
          </>
        )}
      </Answer>
      {isAdding && <AddSheet onClose={() => setAdding(false)} />}
    </Page>
  );
}
