import { useState } from 'preact/hooks';
import { change, modelPath } from '../api/client';
import { useAction, useQuery } from '../api/hooks';
import { cancel, isActive, tasks, tasksOf } from '../api/tasks';
import type { Model, ModelDetail, Models, Sweep } from '../api/types';
import { facts, moment } from '../format';
import { describeModel, FitBadge } from '../models/facts';
import { ModelPicker } from '../models/picker';
import { Welcome } from '../start/welcome';
import { Button } from '../ui/buttons';
import { Group, Page, Row } from '../ui/layout';
import { Answer, Notice, Problem } from '../ui/notice';
import { Progress } from '../ui/progress';
import { Arms } from './arms';
import { Benches } from './benches';
import { Plan } from './plan';
import { chosenModel } from './sweeps';
import { Winner } from './winner';

function Running({ sweep }: { sweep: Sweep }) {
  const { run, failure } = useAction();
  return (
    <Group padded>
      <h2 class="headline">Finding the fastest settings</h2>
      <Progress task={sweep} />
      <Problem failure={failure} />
      <Button onClick={() => run(cancel(sweep))}>Cancel</Button>
    </Group>
  );
}

function InForce({ model, tunes }: { model: string; tunes: ModelDetail['tunes'] }) {
  const { run, busy, failure } = useAction();
  const tune = tunes.find(({ state }) => state === 'in force');
  if (!tune) return null;
  return (
    <div class="item">
      <Row title="Tune in force" detail={facts(`For ${tune.goal}`, moment(tune.tuned_at))}>
        <Button kind="plain" disabled={busy} onClick={() => run(change('POST', 'undo', { model }))}>
          Undo
        </Button>
      </Row>
      <Problem failure={failure} />
    </div>
  );
}

function Tuner({ model, library }: { model: Model; library: Model[] }) {
  const [isPicking, setPicking] = useState(false);
  const tunes = useQuery<ModelDetail>(modelPath(model.name)).data?.tunes ?? [];
  const sweep = tasksOf('sweep').findLast(({ request }) => request.model === model.name);
  const isRunning = sweep && isActive(sweep);
  return (
    <>
      <Group>
        <Row title={model.name} detail={describeModel(model)} onClick={() => setPicking(true)}>
          <FitBadge verdict={model.verdict} />
        </Row>
        {!isRunning && <InForce model={model.name} tunes={tunes} />}
      </Group>
      {isRunning && <Running sweep={sweep} />}
      {sweep?.result && <Winner sweep={sweep} result={sweep.result} model={model} />}
      {sweep?.state === 'cancelled' && <Notice>The sweep was cancelled. Nothing changed.</Notice>}
      <Problem failure={sweep?.error} />
      {!isRunning && !sweep?.result && <Plan model={model} isFirst />}
      {sweep && <Arms sweep={sweep} />}
      {sweep?.result && <Plan model={model} isFirst={false} />}
      {!isRunning && <Benches model={model} />}
      {isPicking && (
        <ModelPicker
          models={library}
          current={model.name}
          onPick={(name) => (chosenModel.value = name)}
          onClose={() => setPicking(false)}
        />
      )}
    </>
  );
}

/** After a reload, it is the one that was measured last. */
function shownModel(library: Model[]) {
  const measured = [...tasks.value.values()].findLast(
    (t) => t.kind === 'sweep' || t.kind === 'bench',
  );
  const name = chosenModel.value ?? measured?.request.model;
  return (
    library.find((model) => model.name === name) ??
    library.find((model) => model.default) ??
    library[0]!
  );
}

export function TuneTab() {
  const query = useQuery<Models>('models');
  if (query.data?.library.length === 0) return <Welcome models={query.data} />;
  return (
    <Page title="Tune">
      <Answer to={query}>
        {({ library }) => <Tuner model={shownModel(library)} library={library} />}
      </Answer>
    </Page>
  );
}
