import type { Message, ReplyFacts } from '../api/types';
import { count, duration, facts, rate, sentence } from '../format';
import { CopyButton, IconButton } from '../ui/buttons';
import { Fold } from '../ui/layout';
import { memo } from '../ui/memo';
import { Notice } from '../ui/notice';
import { Markdown } from './markdown';
import { failure, isAnswering, send, typed } from './session';
import { WRITING } from './transcript';

const endings = {
  end: undefined,
  stopped: 'Stopped',
  max_tokens: 'Cut at the length limit',
  context_full: 'Cut: the context is full',
};

const describeReply = (reply: ReplyFacts) =>
  facts(
    endings[reply.finish],
    reply.tokens_per_second != null && rate(reply.tokens_per_second),
    count(reply.tokens, 'token'),
    reply.first_token_seconds != null && `first in ${duration(reply.first_token_seconds * 1000)}`,
    reply.dropped_turns > 0 && `did not see the first ${count(reply.dropped_turns, 'turn')}`,
  );

const Regenerate = ({ replaces }: { replaces: number }) => (
  <IconButton
    icon="again"
    label="Regenerate"
    disabled={isAnswering.value}
    onClick={() => void send({ replaces })}
  />
);

const Edit = ({ id, content }: Message) => (
  <IconButton
    icon="edit"
    label="Edit"
    disabled={isAnswering.value}
    onClick={() => (typed.value = { text: content, replaces: id })}
  />
);

// The chat's own failure says the same, with its remedy.
const Unanswered = ({ error }: { error: string }) =>
  error !== failure.value?.message && (
    <Notice tone="warn">{sentence(`not answered: ${error}`)}</Notice>
  );

/** `regenerates` is the last question's id, and only the chat's last message has it. */
type Props = { message: Message; regenerates?: number };

const Question = ({ message, regenerates }: Props) => (
  <article aria-label="You">
    <div class="question">
      {regenerates && <Regenerate replaces={regenerates} />}
      <Edit {...message} />
      <p class="verbatim">{message.content}</p>
    </div>
    {message.error && <Unanswered error={message.error} />}
  </article>
);

const asText = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));

function Answer({ message, regenerates }: Props) {
  const { id, content, reasoning_content, tool_calls, reply } = message;
  return (
    <article aria-label="Reply" aria-busy={id === WRITING}>
      {reasoning_content && (
        <Fold title={id === WRITING && !content ? 'Thinking…' : 'Thinking'}>
          <p class="verbatim muted">{reasoning_content.trim()}</p>
        </Fold>
      )}
      {content && <Markdown text={content} />}
      {tool_calls?.map(({ function: called }, i) => (
        <p key={i} class="tool">
          <strong>Calls {called.name}</strong> <code>{asText(called.arguments)}</code>
        </p>
      ))}
      {reply && (
        <footer>
          <span class="muted">{describeReply(reply)}</span>
          {content && <CopyButton text={content} what="the reply" />}
          {regenerates && <Regenerate replaces={regenerates} />}
        </footer>
      )}
      {reply?.slow && (
        <Notice
          tone="warn"
          title={`Slower than the tuned ${rate(reply.slow.tuned_tokens_per_second)}`}
        >
          {sentence(reply.slow.text)} {sentence(reply.slow.remedy)}
        </Notice>
      )}
    </article>
  );
}

const ToolResult = ({ message }: Props) => (
  <p class="tool">
    <strong>{message.name} gave</strong> <code>{message.content}</code>
  </p>
);

const views = { user: Question, assistant: Answer, tool: ToolResult };

export const MessageView = memo((props: Props) => {
  const View = views[props.message.role];
  return <View {...props} />;
});
