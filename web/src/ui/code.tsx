import { CopyButton } from './buttons';

type CodeProps = { label: string; text: string; copied?: string };

export const Code = ({ label, text, copied = text }: CodeProps) => (
  <div class="code">
    <div class="code-head">
      <span class="muted">{label}</span>
      <CopyButton text={copied} what="the code" />
    </div>
    <pre tabIndex={0}>
      <code>{text}</code>
    </pre>
  </div>
);
