import { useState } from 'preact/hooks';
import { useAction } from '../api/hooks';
import type { CatalogEntry, Models, Variant } from '../api/types';
import { bytes, facts, sentence } from '../format';
import { Button } from '../ui/buttons';
import { Badge, Group, Row, scrollToTop } from '../ui/layout';
import { Notice, Problem } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';
import { download } from './downloads';
import { FitBadge, predictedSpeed } from './facts';

const notes = {
  results: 'Speeds are predicted from this device’s own results.',
  bandwidth: 'Speeds are predicted from this device’s memory bandwidth.',
};

const describe = (variant: Variant) => facts(bytes(variant.download_size), predictedSpeed(variant));

function VariantCard({ variant, onClose }: Closable & { variant: Variant }) {
  const { run, busy, failure } = useAction();
  const { verdict, total_bytes, closing_apps_helps } = variant.fit;
  return (
    <div class="card item">
      <Row title={variant.quantization} detail={describe(variant)}>
        <FitBadge verdict={verdict} />
      </Row>
      <p class="muted">{sentence(variant.trade_off)}</p>
      {verdict === 'Too big' && (
        <Notice tone="warn">
          It needs {bytes(total_bytes)} of memory, more than is free.{' '}
          {closing_apps_helps ? 'Close other apps first.' : 'Choose a smaller model.'}
        </Notice>
      )}
      <Problem failure={failure} />
      <Button
        kind={variant.default && verdict !== 'Too big' ? 'primary' : undefined}
        icon={variant.installed ? 'check' : 'download'}
        disabled={variant.installed || busy}
        onClick={() => run(download(variant.name).then(onClose).then(scrollToTop))}
      >
        {variant.installed ? 'Installed' : `Download ${variant.quantization}`}
      </Button>
    </div>
  );
}

const EntrySheet = ({ entry, onClose }: Closable & { entry: CatalogEntry }) => (
  <Sheet title={entry.title} onClose={onClose}>
    <p class="muted">
      {entry.repository}
      <br />
      Licence: {entry.licence}
    </p>
    {entry.variants.map((variant) => (
      <VariantCard key={variant.name} variant={variant} onClose={onClose} />
    ))}
  </Sheet>
);

type EntryRowProps = { entry: CatalogEntry; recommended: string | null; onClick: () => void };

function EntryRow({ entry: { title, variants }, recommended, onClick }: EntryRowProps) {
  const usual = variants.find((variant) => variant.default) ?? variants[0]!;
  return (
    <Row title={title} detail={describe(usual)} onClick={onClick}>
      {variants.some((variant) => variant.installed) ? (
        <Badge>Installed</Badge>
      ) : usual.name === recommended ? (
        <Badge tone="good">Recommended</Badge>
      ) : (
        <FitBadge verdict={usual.fit.verdict} />
      )}
    </Row>
  );
}

export function Catalog({ catalog, recommended, predicted_from }: Models) {
  const [open, setOpen] = useState<string>();
  const opened = catalog.find(({ name }) => name === open);
  return (
    <>
      <Group title="Catalog" note={predicted_from && notes[predicted_from]}>
        {catalog.map((entry) => (
          <EntryRow
            key={entry.name}
            entry={entry}
            recommended={recommended}
            onClick={() => setOpen(entry.name)}
          />
        ))}
      </Group>
      {opened && <EntrySheet entry={opened} onClose={() => setOpen(undefined)} />}
    </>
  );
}
