import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { capital } from '../format';

type SegmentsProps<T> = {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
};

export function Segments<T extends string>({ label, options, value, onChange }: SegmentsProps<T>) {
  const name = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option}>
          <input
            type="radio"
            name={name}
            checked={option === value}
            onChange={() => onChange(option)}
          />
          <span>{capital(option)}</span>
        </label>
      ))}
    </div>
  );
}

type ToggleProps = {
  title: string;
  detail?: ComponentChildren;
  /** Makes it one of a group's radio buttons, and not a switch. */
  group?: string;
  on: boolean;
  disabled?: boolean;
  onChange: (on: boolean) => void;
  children?: ComponentChildren;
};

export const Toggle = ({ title, detail, group, on, disabled, onChange, children }: ToggleProps) => (
  <label class="row">
    <span class="row-text">
      <span class="row-title">{title}</span>
      {detail && <span class="muted">{detail}</span>}
    </span>
    {children}
    <input
      type={group ? 'radio' : 'checkbox'}
      role={group ? undefined : 'switch'}
      name={group}
      checked={on}
      disabled={disabled}
      onChange={(event) => onChange(event.currentTarget.checked)}
    />
  </label>
);

type SliderProps = {
  label: string;
  value: number;
  min: number;
  max: number;
  step?: number;
  unit?: string;
  onChange: (value: number) => void;
};

/** It shows each value on the way, and reports only the one that it is left at. */
export function Slider({ label, value, unit, onChange, ...range }: SliderProps) {
  const [moved, setMoved] = useState<{ from: number; to: number }>();
  const shown = moved?.from === value ? moved.to : value;
  return (
    <label class="slider">
      <span class="row-title">{label}</span>
      <span class="muted" aria-hidden="true">
        {Number(shown.toFixed(2))}
        {unit}
      </span>
      <input
        type="range"
        {...range}
        value={shown}
        onInput={(event) => setMoved({ from: value, to: event.currentTarget.valueAsNumber })}
        onChange={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}

export const Field = ({ label, children }: { label: string; children: ComponentChildren }) => (
  <label class="field">
    <span>{label}</span>
    {children}
  </label>
);

/** For names, links and keys, which a phone's keyboard must leave as typed. */
export const verbatim = { autocapitalize: 'none', autocomplete: 'off', spellcheck: false } as const;

/** A form's onSubmit, which gets its fields by name. */
export const withFields =
  (use: (fields: Record<string, string | undefined>) => void) => (event: Event) => {
    event.preventDefault();
    use(
      Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Record<string, string>,
    );
  };
