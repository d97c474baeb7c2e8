import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Icon, type IconName } from './icon';

type ButtonProps = {
  kind?: 'primary' | 'plain' | 'danger';
  icon?: IconName;
  disabled?: boolean;
  /** Without it, the button submits its form. */
  onClick?: () => void;
  children: ComponentChildren;
};

export const Button = ({ kind, icon, children, ...rest }: ButtonProps) => (
  <button type={rest.onClick ? 'button' : 'submit'} class={`button ${kind ?? ''}`} {...rest}>
    {icon && <Icon name={icon} />}
    {children}
  </button>
);

type IconButtonProps = Omit<ButtonProps, 'children'> & { icon: IconName; label: string };

export const IconButton = ({ kind, icon, label, ...rest }: IconButtonProps) => (
  <button type="button" class={`round ${kind ?? ''}`} aria-label={label} title={label} {...rest}>
    <Icon name={icon} />
  </button>
);

type FileButtonProps = Omit<ButtonProps, 'onClick'> & {
  multiple?: boolean;
  onFiles: (files: [File, ...File[]]) => void;
};

export function FileButton({ multiple, onFiles, ...rest }: FileButtonProps) {
  const input = useRef<HTMLInputElement>(null);
  const onChange = () => {
    const [first, ...others] = input.current!.files ?? [];
    if (first) onFiles([first, ...others]);
    input.current!.value = '';
  };
  return (
    <>
      <Button icon="upload" onClick={() => input.current!.click()} {...rest} />
      <input ref={input} type="file" hidden multiple={multiple} onChange={onChange} />
    </>
  );
}

/** Asks once more, in place. */
export function DeleteButton({ what, onDelete }: { what: string; onDelete: () => void }) {
  const [isAsking, setAsking] = useState(false);
  // The first button keeps the focus, so a second tap or Enter deletes nothing.
  return (
    <div class="stack">
      <Button kind={isAsking ? undefined : 'danger'} onClick={() => setAsking(!isAsking)}>
        {isAsking ? 'Keep it' : `Delete ${what}`}
      </Button>
      {isAsking && (
        <Button kind="danger" icon="trash" onClick={onDelete}>
          Delete for good
        </Button>
      )}
    </div>
  );
}

function copyTheOlderWay(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill, { once: true });
  document.execCommand('copy');
}

/** Plain HTTP over the local network has no `clipboard`, and many a WebView refuses it. */
async function copy(text: string) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    copyTheOlderWay(text);
  }
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    if (!isCopied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [isCopied]);
  return (
    <IconButton
      icon={isCopied ? 'check' : 'copy'}
      label={isCopied ? 'Copied' : `Copy ${what}`}
      onClick={() => void copy(text).then(() => setCopied(true))}
    />
  );
}
