import type { Model, Variant, Verdict } from '../api/types';
import { capital, facts, rate, whole } from '../format';
import { Badge } from '../ui/layout';

const tones = { Fits: 'good', 'Tight fit': 'warn', 'Too big': 'bad' } as const;

export const FitBadge = ({ verdict }: { verdict: Verdict }) =>
  verdict && <Badge tone={tones[verdict]}>{verdict}</Badge>;

export const predictedSpeed = ({ predicted_tokens_per_second: speed }: Variant) =>
  speed != null && `about ${whole(speed)} tok/s`;

export function tunedState({ tuned, tuned_tokens_per_second: speed, problem }: Model) {
  if (problem) return 'Cannot run here';
  if (!tuned) return 'Not tuned';
  return speed == null ? 'Tuned' : `Tuned to ${rate(speed)}`;
}

export const backendName = (backend: string) =>
  backend.startsWith('the ') ? capital(backend.slice(4)) : backend;

export const describeModel = (model: Model) =>
  facts(
    model.stand_in && 'Stand-in',
    tunedState(model),
    !model.problem && model.backend && backendName(model.backend),
  );
