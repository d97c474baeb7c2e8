import { key, setKey } from '../api/key';
import { Button } from '../ui/buttons';
import { Field, verbatim, withFields } from '../ui/fields';
import { Notice } from '../ui/notice';

export const Locked = () => (
  <main class="page">
    <form class="column welcome" onSubmit={withFields((fields) => setKey(fields.key ?? ''))}>
      <img src="icon.svg" alt="" />
      <h1>This page needs its key</h1>
      <p class="lead">
        Open the link that <code>palmtune serve</code> printed, or paste it here.
      </p>
      {key.value && (
        <Notice tone="bad" title="Wrong key">
          <p>palmtune refused the key that this browser has. It may have been changed.</p>
        </Notice>
      )}
      <Field label="Link or key">
        <input name="key" required {...verbatim} />
      </Field>
      <Button kind="primary">Unlock</Button>
    </form>
  </main>
);
