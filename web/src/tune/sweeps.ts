import { signal } from '@preact/signals';
import { start } from '../api/tasks';

/** The model that the Tune tab shows, once the user has named one. */
export const chosenModel = signal<string | undefined>(undefined);

export function startSweep(model: string, options: object = {}) {
  chosenModel.value = model;
  return start('sweeps', { model, ...options });
}
