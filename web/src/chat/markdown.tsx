// Markdown as nodes. No text is ever parsed as HTML, so there is nothing to sanitize.
import { Lexer, Marked, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChildren } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import { isWebLink } from '../format';
import { Code } from '../ui/code';
import { memo } from '../ui/memo';

// A rule that returns undefined finds nothing, and one that returns false is as usual.
const { defaults: dialect } = new Marked({
  breaks: true,
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    def: () => undefined,
    // In 17*23=391 and 2**3 the asterisks are arithmetic, and in ~5 to ~9 the tildes mean "about".
    emStrong: (_text, _masked, before = '') => (/[a-z0-9)\]*]/i.test(before) ? undefined : false),
    del: (text) => (text.startsWith('~~') ? false : undefined),
  },
});

const nodes = (tokens: Token[] = []) => tokens.map((token) => node(token as MarkedToken));

const link = ({ href, raw }: Tokens.Link | Tokens.Image, label: ComponentChildren) =>
  isWebLink(href) ? (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {label}
    </a>
  ) : (
    raw
  );

function list({ ordered, start, items }: Tokens.List) {
  const rows = items.map(({ task, checked, tokens }) => (
    <li>
      {task && (checked ? '☑ ' : '☐ ')}
      {nodes(tokens)}
    </li>
  ));
  return ordered ? <ol start={Number(start)}>{rows}</ol> : <ul>{rows}</ul>;
}

const cells = (Cell: 'th' | 'td', row: Tokens.TableCell[]) => (
  <tr>
    {row.map(({ align, tokens }) => (
      <Cell class={align ?? undefined}>{nodes(tokens)}</Cell>
    ))}
  </tr>
);

function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'paragraph':
      return <p>{nodes(token.tokens)}</p>;
    case 'heading':
      return token.depth > 2 ? <h3>{nodes(token.tokens)}</h3> : <h2>{nodes(token.tokens)}</h2>;
    case 'code':
      return <Code label={token.lang || 'text'} text={token.text} />;
    case 'blockquote':
      return <blockquote>{nodes(token.tokens)}</blockquote>;
    case 'list':
      return list(token);
    case 'table':
      return (
        <table tabIndex={0}>
          <thead>{cells('th', token.header)}</thead>
          <tbody>{token.rows.map((row) => cells('td', row))}</tbody>
        </table>
      );
    case 'hr':
    case 'br':
      return <token.type />;
    case 'strong':
    case 'em':
    case 'del':
      return <token.type>{nodes(token.tokens)}</token.type>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'link':
      return link(token, token.text ? nodes(token.tokens) : token.href);
    case 'image': // Fetching it would tell its server what the model put in the address.
      return link(token, `Image: ${token.text || token.href}`);
    case 'text':
      return token.tokens ? nodes(token.tokens) : token.text;
    case 'escape':
      return token.text;
    default:
      return token.raw;
  }
}

const Block = memo(({ source }: { source: string }) => <>{nodes(Lexer.lex(source, dialect))}</>);

// As a reply grows, only its last block changes, so only that one is parsed in full and drawn.
const Blocks = ({ text }: { text: string }) =>
  new Lexer(dialect)
    .blockTokens(text.replace(/\r\n?/g, '\n'))
    .map(({ raw }, i) => <Block key={i} source={raw} />);

export function Markdown({ text }: { text: string }) {
  // Thousands of nested quotes overflow the stack. Such text is shown as it is.
  const [overflow] = useErrorBoundary() as [unknown, unknown];
  return (
    <div class="markdown">{overflow ? <p class="verbatim">{text}</p> : <Blocks text={text} />}</div>
  );
}
