import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { IconButton } from '../ui/buttons';
import { isAnswering, send, stop, typed } from './session';

export function Composer() {
  const box = useRef<HTMLTextAreaElement>(null);
  const { text = '', replaces } = typed.value;

  useLayoutEffect(() => {
    const { style } = box.current!;
    style.height = 'auto';
    style.height = `${box.current!.scrollHeight}px`;
  }, [text]);
  useEffect(() => void (replaces && box.current?.focus()), [replaces]);

  const submit = () => {
    const turn = typed.value;
    if (isAnswering.value || !turn.text?.trim()) return;
    typed.value = {};
    void send(turn);
  };
  // On a phone's keyboard, Enter is the only way to start another line.
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    if (matchMedia('(pointer: coarse)').matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    submit();
  };

  return (
    <div class="composer column">
      {replaces && (
        <div class="editing">
          <span class="muted">Sending replaces that message and all after it.</span>
          <IconButton icon="close" label="Stop editing" onClick={() => (typed.value = {})} />
        </div>
      )}
      <div class="composer-box">
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder="Message"
          value={text}
          onInput={(event) => (typed.value = { text: event.currentTarget.value, replaces })}
          onKeyDown={onKeyDown}
        />
        {isAnswering.value ? (
          <IconButton kind="primary" icon="stop" label="Stop" onClick={() => void stop()} />
        ) : (
          <IconButton
            kind={text.trim() ? 'primary' : undefined}
            icon="send"
            label="Send"
            onClick={submit}
          />
        )}
      </div>
    </div>
  );
}
