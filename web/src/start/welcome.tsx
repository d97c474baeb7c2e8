import { useAction } from '../api/hooks';
import { cancel, isActive } from '../api/tasks';
import type { CatalogEntry, Models, Variant } from '../api/types';
import { bytes, facts } from '../format';
import { downloadOf } from '../models/downloads';
import { FitBadge, predictedSpeed } from '../models/facts';
import { go } from '../route';
import { Button } from '../ui/buttons';
import { Group, Row } from '../ui/layout';
import { Notice, Problem } from '../ui/notice';
import { Progress } from '../ui/progress';
import { downloadAndTune } from './first-run';

function Offer({ entry, variant }: { entry: CatalogEntry; variant: Variant }) {
  const action = useAction();
  const task = downloadOf(variant.name);
  return (
    <>
      <Group title="Recommended for this device">
        <Row
          title={entry.title}
          detail={facts(`${bytes(variant.download_size)} download`, predictedSpeed(variant))}
        >
          <FitBadge verdict={variant.fit.verdict} />
        </Row>
        {task && isActive(task) && (
          <div class="row">
            <Progress task={task} />
          </div>
        )}
      </Group>
      <Problem failure={action.failure ?? task?.error} />
      {task && isActive(task) ? (
        <Button onClick={() => action.run(cancel(task))}>Pause</Button>
      ) : (
        <Button kind="primary" onClick={() => action.run(downloadAndTune(variant.name))}>
          {task?.state === 'cancelled' ? 'Resume' : 'Download and tune'}
        </Button>
      )}
    </>
  );
}

/** What an empty install shows. */
export function Welcome({ models }: { models: Models }) {
  const isRecommended = (variant: Variant) => variant.name === models.recommended;
  const entry = models.catalog.find(({ variants }) => variants.some(isRecommended));
  return (
    <div class="page">
      <div class="column welcome">
        <img src="icon.svg" alt="" />
        <h1>A language model, tuned to this device</h1>
        <p class="lead">
          palmtune measures the ways to run a model here and finds the fastest. Then you chat,
          offline.
        </p>
        {entry ? (
          <Offer entry={entry} variant={entry.variants.find(isRecommended)!} />
        ) : (
          <Notice tone="warn" title="No model of the catalog fits">
            <p>Close other apps and reload this page, or add a smaller model of your own.</p>
          </Notice>
        )}
        <Button kind="plain" onClick={() => go('models')}>
          Choose another model
        </Button>
      </div>
    </div>
  );
}
