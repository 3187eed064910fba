// The service's sentences and errors, in the console's terms.

import type { ComponentChildren } from "preact";
import { explain } from "../text/errors";
import { withPlainFigures } from "../text/format";
import { choiceLabel, hasLabel, labelOf, parseSetting } from "../text/labels";
import { withMetricLabels } from "../text/metrics";
import type { Load } from "./hooks";

/** Where given, a setting that a message proposes is a button that applies it. */
type OnSetting = (name: string, value: unknown) => void;

function Setting({ text, onSetting }: { text: string; onSetting?: OnSetting }) {
  const { name, value } = parseSetting(text);
  if (!hasLabel(name)) return <code>{text.replace(/^params\./, "")}</code>;
  if (value === undefined) return <b>{labelOf(name)}</b>;
  const label = `${labelOf(name)}: ${choiceLabel(value === "true" || value === "false" ? value === "true" : value)}`;
  if (!onSetting) return <b>{label}</b>;
  return (
    <button type="button" class="inline" onClick={() => onSetting(name, value)}>
      {label}
    </button>
  );
}

export function Message({ text, onSetting }: { text: string; onSetting?: OnSetting }) {
  const parts = text.split("`");
  return (
    <>
      {parts.map((x, i) =>
        i % 2 ? <Setting text={x} onSetting={onSetting} /> : withMetricLabels(withPlainFigures(x)),
      )}
    </>
  );
}

export function Notice(props: {
  tone?: "good" | "warn" | "bad";
  children: ComponentChildren;
  action?: ComponentChildren;
}) {
  return (
    <div class={`notice ${props.tone ?? ""}`} role={props.tone === "bad" ? "alert" : "status"}>
      <p>{props.children}</p>
      {props.action}
    </div>
  );
}

type ProblemProps = { error: unknown; onSetting?: OnSetting; action?: ComponentChildren };

export function Problem({ error, onSetting, action }: ProblemProps) {
  if (!error) return null;
  return (
    <Notice tone="bad" action={action}>
      <Message text={explain(error)} onSetting={onSetting} />
    </Notice>
  );
}

export function Warnings({ texts, onSetting }: { texts?: string[]; onSetting?: OnSetting }) {
  return (
    <>
      {texts?.map((text) => (
        <Notice tone="warn">
          <Message text={text} onSetting={onSetting} />
        </Notice>
      ))}
    </>
  );
}

export function Loaded<T>({ from, children }: { from: Load<T>; children: (data: T) => ComponentChildren }) {
  const retry = (
    <button type="button" onClick={from.reload}>
      Try again
    </button>
  );
  return (
    <>
      <Problem error={from.error} action={retry} />
      {from.data !== undefined ? children(from.data) : !from.error && <p class="muted loading">Loading…</p>}
    </>
  );
}
