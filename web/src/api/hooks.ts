import { useEffect, useState } from 'preact/hooks';
import { call, failureOf, revision } from './client';
import type { Failure } from './types';

export type Query<T> = { data?: T; failure?: Failure };

// A tab opens at once with what it showed last, and is then brought up to date.
const latest = new Map<string, unknown>();

export function useQuery<T>(path: string): Query<T> {
  const [answer, setAnswer] = useState<{ path: string; failure?: Failure }>();
  const asOf = revision.value;
  useEffect(() => {
    let wanted = true;
    call<T>('GET', path).then(
      (data) => {
        if (!wanted) return;
        latest.set(path, data);
        setAnswer({ path });
      },
      (error) => wanted && setAnswer({ path, failure: failureOf(error) }),
    );
    return () => (wanted = false);
  }, [path, asOf]);
  return {
    data: latest.get(path) as T | undefined,
    failure: answer?.path === path ? answer.failure : undefined,
  };
}

/** Runs what a control asks for, and keeps its failure to show beside the control. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; failure?: Failure }>({});
  const run = (work: Promise<unknown>) => {
    setState({ busy: true });
    work.then(
      () => setState({}),
      (error) => setState({ failure: failureOf(error) }),
    );
  };
  return { ...state, run };
}
