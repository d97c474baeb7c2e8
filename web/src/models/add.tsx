import { change, modelPath } from '../api/client';
import { useAction } from '../api/hooks';
import { Button, FileButton } from '../ui/buttons';
import { Field, verbatim, withFields } from '../ui/fields';
import { Group, scrollToTop } from '../ui/layout';
import { Problem } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';
import { download } from './downloads';

export function AddSheet({ onClose }: Closable) {
  const linked = useAction();
  const imported = useAction();
  const onSubmit = withFields(({ source = '', token }) =>
    linked.run(download(source.trim(), token).then(onClose).then(scrollToTop)),
  );
  return (
    <Sheet title="Add a model" onClose={onClose}>
      <Group title="From Hugging Face, or any link" padded>
        <form class="stack" onSubmit={onSubmit}>
          <Field label="Repository or link">
            <input name="source" required inputMode="url" placeholder="owner/name" {...verbatim} />
          </Field>
          <Field label="Token, for a gated model (never stored)">
            <input name="token" type="password" {...verbatim} />
          </Field>
          <Problem failure={linked.failure} />
          <Button kind="primary" icon="download" disabled={linked.busy}>
            Download
          </Button>
        </form>
      </Group>
      <Problem failure={imported.failure} />
      <FileButton
        disabled={imported.busy}
        onFiles={([file]) => imported.run(change('PUT', modelPath(file.name), file).then(onClose))}
      >
        {imported.busy ? 'Copying the file…' : 'Import a GGUF file'}
      </FileButton>
    </Sheet>
  );
}
