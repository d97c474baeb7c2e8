import { call, change, modelPath, refresh } from '../api/client';
import { useAction, useQuery } from '../api/hooks';
import type { Device, ModelDetail, ModelFit } from '../api/types';
import { chatWith } from '../chat/session';
import { bytes, count, facts, sentence, whole } from '../format';
import { go } from '../route';
import { chosenModel } from '../tune/sweeps';
import { Button, DeleteButton } from '../ui/buttons';
import { Slider, Toggle } from '../ui/fields';
import { Group } from '../ui/layout';
import { Answer, Notice, Problem } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';
import { backendName, FitBadge, tunedState } from './facts';

function Backend({ model }: { model: ModelDetail }) {
  const { run, failure } = useAction();
  const accelerators = useQuery<Device>('device').data?.accelerators ?? [];
  const { device = 'auto', layers } = model.backend_setting;
  const set = (backend: object) => run(change('PATCH', modelPath(model.name), { backend }));
  const choices = [
    { name: 'auto', title: 'Auto', detail: 'Whichever won the tune' },
    { name: 'cpu', title: 'CPU', detail: undefined },
    ...[...new Map(accelerators.map((found) => [found.name, found])).values()].map((found) => ({
      name: found.name,
      title: found.name,
      detail: facts(found.description, found.rejection && `rejected: ${found.rejection}`),
    })),
  ];
  return (
    <>
      <Group title="Backend" note={model.backend && `Runs on: ${backendName(model.backend)}.`}>
        {choices.map(({ name, ...text }) => (
          <Toggle
            key={name}
            group="backend"
            on={name === device}
            onChange={() => set({ device: name })}
            {...text}
          />
        ))}
        {device !== 'auto' && device !== 'cpu' && model.layers != null && (
          <Slider
            label="Layers on the GPU"
            min={1}
            max={model.layers}
            value={Math.min(layers ?? Infinity, model.layers)}
            onChange={(layers) => set({ device, layers })}
          />
        )}
      </Group>
      <Problem failure={failure} />
    </>
  );
}

function Context({ name, fit }: { name: string; fit: ModelFit }) {
  const { run, failure } = useAction();
  const chosen = fit.sizes.findLast((size) =>
    size.name === 'Auto' ? fit.auto : !fit.auto && size.context === fit.context,
  );
  const memory =
    fit.available_bytes != null &&
    fit.memory_bytes != null &&
    `${bytes(fit.available_bytes)} of this device’s ${bytes(fit.memory_bytes)} are free.`;
  return (
    <>
      <Group title="Context length" note={facts(!chosen && `Set to ${whole(fit.context)}`, memory)}>
        {fit.sizes.map((size) => (
          <Toggle
            key={size.name}
            group="context"
            title={facts(
              size.name,
              !/^\d/.test(size.name) && count(size.context, 'token'),
              size.beyond_training && 'past its training',
            )}
            detail={facts(
              `Cache ${bytes(size.cache_bytes)}`,
              `total ${bytes(size.total_bytes)}`,
              size.closing_apps_helps && 'closing apps would help',
            )}
            on={size === chosen}
            onChange={() =>
              run(change('PATCH', modelPath(name), { context: size.name.toLowerCase() }))
            }
          >
            <FitBadge verdict={size.verdict} />
          </Toggle>
        ))}
        <Slider
          label="Memory that Auto may fill, for every model"
          unit="%"
          min={5}
          max={100}
          step={5}
          value={fit.share_percent}
          onChange={(share_percent) => run(change('PATCH', 'settings', { share_percent }))}
        />
      </Group>
      {fit.remark && <Notice tone="warn">{sentence(fit.remark)}</Notice>}
      <Problem failure={failure} />
    </>
  );
}

function Details({ model, onClose }: Closable & { model: ModelDetail }) {
  const { run, failure } = useAction();
  const path = modelPath(model.name);
  const tune = () => {
    chosenModel.value = model.name;
    go('tune');
  };
  return (
    <>
      <p class="muted">
        {facts(model.architecture, model.quantization, bytes(model.size), tunedState(model))}
      </p>
      {model.stand_in && <Notice>A stand-in has random weights, so it is only for timing.</Notice>}
      {model.problem && <Notice tone="warn">{sentence(model.problem)}</Notice>}
      <div class="pair">
        <Button icon="tune" onClick={tune}>
          Tune
        </Button>
        {!model.stand_in && (
          <Button kind="primary" icon="chat" onClick={() => run(chatWith(model.name))}>
            Chat
          </Button>
        )}
      </div>
      <Backend model={model} />
      {model.fit && <Context name={model.name} fit={model.fit} />}
      <Problem failure={failure} />
      <Button
        disabled={model.default}
        onClick={() => run(change('PATCH', path, { default: true }))}
      >
        {model.default ? 'This is the default model' : 'Make it the default'}
      </Button>
      <DeleteButton
        what="this model"
        onDelete={() => run(call('DELETE', path).then(onClose).then(refresh))}
      />
    </>
  );
}

export const ModelSheet = ({ name, onClose }: Closable & { name: string }) => (
  <Sheet title={name} onClose={onClose}>
    <Answer to={useQuery<ModelDetail>(modelPath(name))}>
      {(model) => <Details model={model} onClose={onClose} />}
    </Answer>
  </Sheet>
);
