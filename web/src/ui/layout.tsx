import type { ComponentChildren } from 'preact';
import { route } from '../route';
import { Icon, type IconName } from './icon';

type Children = { children?: ComponentChildren };

export function Page({ title, back, children }: Children & { title: string; back?: string }) {
  return (
    <div class="page" key={title} tabIndex={0} role="region" aria-label={title}>
      <div class="column">
        <header class={back ? 'page-head sub' : 'page-head'}>
          {back && (
            <a class="round" href={`#${back}`} aria-label="Back">
              <Icon name="back" />
            </a>
          )}
          <h1>{title}</h1>
          {route.value.tab !== 'settings' && (
            <a class="round to-settings" href="#settings" aria-label="Settings">
              <Icon name="settings" />
            </a>
          )}
        </header>
        {children}
      </div>
    </div>
  );
}

type GroupProps = Children & { title?: string; note?: ComponentChildren; padded?: boolean };

/** A card of rows, or of anything if it is `padded`. */
export const Group = ({ title, note, padded, children }: GroupProps) => (
  <section class="group">
    {title && <h2>{title}</h2>}
    <div class={padded ? 'card padded' : 'card'}>{children}</div>
    {note && <p class="muted note">{note}</p>}
  </section>
);

type RowProps = Children & { title: string; detail?: ComponentChildren; onClick?: () => void };

export function Row({ title, detail, onClick, children }: RowProps) {
  const Tag = onClick ? 'button' : 'div';
  return (
    <Tag class="row" onClick={onClick}>
      <span class="row-text">
        <span class="row-title">{title}</span>
        {detail && <span class="muted">{detail}</span>}
      </span>
      {children && <span class="row-end">{children}</span>}
      {onClick && <Icon name="next" />}
    </Tag>
  );
}

export const Badge = ({ tone, children }: Children & { tone?: 'good' | 'warn' | 'bad' }) => (
  <span class={`badge ${tone ?? ''}`}>{children}</span>
);

export const Stat = ({ value, label }: { value: string; label: string }) => (
  <div class="stat">
    <strong>{value}</strong>
    <span class="muted">{label}</span>
  </div>
);

export const Empty = ({ icon, title, children }: Children & { icon: IconName; title: string }) => (
  <div class="empty">
    <span class="empty-icon">
      <Icon name={icon} />
    </span>
    <h2>{title}</h2>
    {children}
  </div>
);

export const Fold = ({ title, children }: Children & { title: string }) => (
  <details class="fold">
    <summary>
      {title} <Icon name="down" />
    </summary>
    {children}
  </details>
);

/** For work that was started further down, and shows at the page's top. */
export function scrollToTop() {
  // A sheet that closes first scrolls back to what opened it.
  requestAnimationFrame(() => document.querySelector('.page')?.scrollTo(0, 0));
}
