import type { ComponentChildren } from 'preact';
import { UNREACHABLE } from '../api/client';
import type { Query } from '../api/hooks';
import type { Failure } from '../api/types';
import { sentence } from '../format';
import { Icon } from './icon';

type NoticeProps = { tone?: 'warn' | 'bad'; title?: string; children: ComponentChildren };

// What failed may have been at the screen's edge, and its failure beyond it.
const reveal = (element: Element | null) => element?.scrollIntoView({ block: 'nearest' });

export const Notice = ({ tone, title, children }: NoticeProps) => (
  <div
    class={`notice ${tone ?? ''}`}
    {...(tone === 'bad' ? { role: 'alert', ref: reveal } : { role: 'status' })}
  >
    <Icon name={tone ? 'alert' : 'info'} />
    <div>
      {title && <strong>{title}</strong>}
      {children}
    </div>
  </div>
);

const titles: Record<string, string> = {
  unreachable: 'Connection lost',
  invalid_api_key: 'Wrong key',
  disk_full: 'The disk is full',
  model_too_big: 'This model is too big',
  context_length_exceeded: 'Too long for the context',
};

/** What happened and what to do, if there is a failure. */
export function Problem({
  failure,
  children,
}: {
  failure?: Failure;
  children?: ComponentChildren;
}) {
  if (!failure) return null;
  return (
    <Notice tone="bad" title={titles[failure.code ?? '']}>
      <p>{sentence(failure.message)}</p>
      {failure.remedy && <p>{sentence(failure.remedy)}</p>}
      {children}
    </Notice>
  );
}

type AnswerProps<T> = { to: Query<T>; children: (data: T) => ComponentChildren };

/** Shows a query's data once it is there. A lost server has its own banner. */
export const Answer = <T,>({ to: { data, failure }, children }: AnswerProps<T>) => (
  <>
    {failure !== UNREACHABLE && <Problem failure={failure} />}
    {data ? children(data) : !failure && <p class="muted loading">Loading…</p>}
  </>
);
