// The pieces that pages are laid out with.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, figure } from "../text/format";

type Children = { children?: ComponentChildren };
type Titled = Children & { title?: ComponentChildren; note?: ComponentChildren; actions?: ComponentChildren };

export const Heading = ({ title, note, actions }: Titled) => (
  <div class="row heading">
    <div class="grow">
      <h1>{title}</h1>
      {note && <p class="muted">{note}</p>}
    </div>
    {actions && <div class="row">{actions}</div>}
  </div>
);

export const Card = ({ title, note, actions, wide, children }: Titled & { wide?: boolean }) => (
  <section class={wide ? "card wide" : "card"}>
    {title && (
      <div class="row heading">
        <div class="grow">
          <h2>{title}</h2>
          {note && <small>{note}</small>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
    )}
    {children}
  </section>
);

export const Empty = ({ title, note, children }: Titled) => (
  <section class="card empty">
    <h2>{title}</h2>
    {note && <p class="muted">{note}</p>}
    {children}
  </section>
);

/** Once `opens` has opened it, only the user closes it. */
export function Fold({ title, opens, children }: Titled & { opens?: boolean }) {
  const details = useRef<HTMLDetailsElement>(null);
  useLayoutEffect(() => {
    if (opens && details.current) details.current.open = true;
  }, [opens]);
  return (
    <details ref={details}>
      <summary>{title}</summary>
      <div class="stack">{children}</div>
    </details>
  );
}

export type Tone = "good" | "warn" | "bad" | "busy" | "plain";
export const Badge = ({ tone = "plain", children }: Children & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** What may be wider than the screen. The keyboard can scroll it. */
export const Scroll = ({ label, children }: Children & { label: string }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must take the focus.
  <section class="scroll" tabIndex={0} aria-label={label}>
    {children}
  </section>
);

export const Code = ({ label, text }: { label: string; text: string }) => (
  <Scroll label={label}>
    <pre>{text}</pre>
  </Scroll>
);

/** The first entries, and a button for the rest. */
export function Some<T>(props: { of: T[]; first: number; children: (shown: T[]) => ComponentChildren }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <>
      {props.children(isWhole ? props.of : props.of.slice(0, props.first))}
      {props.of.length > props.first && (
        <p>
          <button type="button" onClick={() => setWhole(!isWhole)}>
            {isWhole ? "Show fewer" : `Show all ${count(props.of.length)}`}
          </button>
        </p>
      )}
    </>
  );
}

export function Bars(props: {
  entries: [string, number][];
  show?: (value: number) => string;
  first?: number;
}) {
  const most = Math.max(...props.entries.map(([, value]) => Math.abs(value))) || 1;
  return (
    <Some of={props.entries} first={props.first ?? 10}>
      {(entries) => (
        <div class="bars">
          {entries.map(([name, value]) => (
            <>
              <span>{name}</span>
              <i
                class={value < 0 ? "negative" : ""}
                style={{ width: `${(100 * Math.abs(value)) / most}%` }}
              />
              <small class="number">{(props.show ?? figure)(value)}</small>
            </>
          ))}
        </div>
      )}
    </Some>
  );
}

type Stat = { label: string; value: string; meaning?: string; notes?: (string | false | undefined)[] };

export const Stats = ({ entries }: { entries: Stat[] }) => (
  <dl class="stats">
    {entries.map(({ label, value, meaning, notes = [] }) => (
      <div>
        <dt title={meaning}>{label}</dt>
        <dd>
          <b>{value}</b>
          {notes.map((note) => note && <small>{note}</small>)}
        </dd>
      </div>
    ))}
  </dl>
);

/** Names and their values, one to a line. Those without a value are left out. */
export const Facts = ({ entries }: { entries: [string, ComponentChildren][] }) => (
  <dl class="facts">
    {entries.map(
      ([name, value]) =>
        value && (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);
