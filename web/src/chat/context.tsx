import { Shares } from '../charts/shares';
import { bytes, count, rate, whole } from '../format';
import { backendName } from '../models/facts';
import { Group, Row } from '../ui/layout';
import { Notice } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';
import { loaded } from './session';

export function ContextSheet({ onClose }: Closable) {
  if (!loaded.value) return null;
  const { context, runtime } = loaded.value;
  const tuned = runtime.tuned_tokens_per_second;
  return (
    <Sheet title="Context" onClose={onClose}>
      <Group padded>
        <p>
          <strong>{whole(context.used)}</strong> of {count(context.size, 'token')}
        </p>
        <Shares
          total={context.size}
          show={whole}
          parts={[
            ['Messages', context.history],
            ['System prompt', context.system],
            ['Tools', context.tools],
          ]}
        />
      </Group>
      {context.dropped_messages > 0 && (
        <Notice tone="warn">
          The model no longer sees the first {count(context.dropped_messages, 'message')}. You can
          choose a longer context in Models.
        </Notice>
      )}
      <Group title="Runtime">
        <Row title="Model" detail={runtime.model} />
        <Row title="Settings" detail={runtime.label} />
        <Row title="Backend">{backendName(runtime.backend)}</Row>
        <Row title="Tuned speed">{tuned == null ? 'Not tuned' : rate(tuned)}</Row>
        <Row title="Memory, when full">{bytes(runtime.memory_bytes)}</Row>
      </Group>
    </Sheet>
  );
}
