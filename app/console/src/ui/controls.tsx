// Labelled controls, buttons and forms.

import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { type Action, useAction } from "./hooks";
import { Message, Problem } from "./messages";

export type Labelled = { label: string; hint?: string; name?: string };
export type Bound<T> = { value: T; onValue: (value: T) => void };
type ControlProps = { id: string; name?: string; "aria-describedby"?: string };

export function Field({
  label,
  hint,
  name,
  children,
}: Labelled & { children: (props: ControlProps) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, name, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <small id={`${id}-hint`}>
          <Message text={hint} />
        </small>
      )}
    </div>
  );
}

type TextProps = {
  placeholder?: string;
  required?: boolean;
  pattern?: string;
  title?: string;
};

export function Text({ label, hint, name, value, onValue, ...rest }: Labelled & Bound<string> & TextProps) {
  return (
    <Field label={label} hint={hint} name={name}>
      {(props) => (
        <input {...props} {...rest} value={value} onInput={(x) => onValue(x.currentTarget.value)} />
      )}
    </Field>
  );
}

export const NAME_RULE = { pattern: "[A-Za-z0-9_\\-]{1,100}", title: "Letters a to z, digits, - and _" };

type Converting<T> = { parse: (text: string) => T; write: (value: T) => string };

/** A text that stands for another value. What was typed stays as long as it means that value. */
export function Parsed<T>({
  value,
  onValue,
  parse,
  write,
  ...rest
}: Labelled & Bound<T> & TextProps & Converting<T>) {
  const [typed, setTyped] = useState(write(value));
  const text = write(parse(typed)) === write(value) ? typed : write(value);
  const onText = (changed: string) => {
    setTyped(changed);
    onValue(parse(changed));
  };
  return <Text {...rest} value={text} onValue={onText} />;
}

export const splitList = (text: string) => text.split(",").flatMap((x) => x.trim() || []);
export const TextList = (props: Labelled & Bound<string[]> & TextProps) => (
  <Parsed {...props} parse={splitList} write={(x) => x.join(", ")} />
);

type NumberProps = { min?: number; max?: number; step?: number; placeholder?: string; required?: boolean };

export function NumberField({
  label,
  hint,
  name,
  value,
  onValue,
  step,
  ...rest
}: Labelled & Bound<number | undefined> & NumberProps) {
  const [typed, setTyped] = useState("");
  const parse = (text: string) => (text === "" ? undefined : Number(text));
  const onInput = ({ value: text }: HTMLInputElement) => {
    setTyped(text);
    onValue(parse(text));
  };
  return (
    <Field label={label} hint={hint} name={name}>
      {(props) => (
        <input
          {...props}
          {...rest}
          type="number"
          step={step ?? "any"}
          value={parse(typed) === value ? typed : (value ?? "")}
          onInput={(event) => onInput(event.currentTarget)}
        />
      )}
    </Field>
  );
}

export type Option<T> = readonly [value: T, text: string];
export const plainOptions = <T extends string>(values: readonly T[]) => values.map((x): Option<T> => [x, x]);
type Choosing<T> = { value: T; onValue: (value: NoInfer<T>) => void; options: readonly Option<NoInfer<T>>[] };

/** A select whose values may be of any type. One that is not among the options is shown too. */
export function BareSelect<T>({
  value,
  onValue,
  options,
  ...props
}: Choosing<T> & Partial<ControlProps> & { "aria-label"?: string }) {
  const spell = (x: T) => (typeof x === "string" ? x : (JSON.stringify(x ?? undefined) ?? ""));
  const all = options.some(([x]) => spell(x) === spell(value))
    ? options
    : [[value, spell(value)] as const, ...options];
  const onChange = ({ selectedIndex }: HTMLSelectElement) => onValue((all[selectedIndex] as Option<T>)[0]);
  return (
    <select {...props} value={spell(value)} onChange={(event) => onChange(event.currentTarget)}>
      {all.map(([x, text]) => (
        <option key={spell(x)} value={spell(x)}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Select<T>({ label, hint, name, ...rest }: Labelled & Choosing<T>) {
  return (
    <Field label={label} hint={hint} name={name}>
      {(props) => <BareSelect<T> {...props} {...rest} />}
    </Field>
  );
}

export const Check = ({ label, name, value, onValue }: Labelled & Bound<boolean>) => (
  <label class="check">
    <input type="checkbox" name={name} checked={value} onChange={(x) => onValue(x.currentTarget.checked)} />
    {label}
  </label>
);

export const toggled = (names: string[], name: string, isOn: boolean) =>
  isOn ? [...new Set([...names, name])] : names.filter((x) => x !== name);

/** Several of some names, in the order in which they were ticked. */
export const Checks = ({
  label,
  names,
  value,
  onValue,
}: Labelled & Bound<string[]> & { names: string[] }) => (
  <fieldset class="field wide">
    <legend>{label}</legend>
    <div class="checks">
      {names.map((x) => (
        <Check label={x} value={value.includes(x)} onValue={(isOn) => onValue(toggled(value, x, isOn))} />
      ))}
    </div>
  </fieldset>
);

/** The same file can be chosen twice in a row. */
export function FileInput({ onFile, ...props }: { onFile: (file: File) => void } & Partial<ControlProps>) {
  const onChange = (input: HTMLInputElement) => {
    const [file] = input.files ?? [];
    if (file) onFile(file);
    input.value = "";
  };
  return <input {...props} type="file" onChange={(event) => onChange(event.currentTarget)} />;
}

export function FileButton({
  action,
  onFile,
  children,
}: {
  action: Action;
  onFile: (file: File) => unknown;
  children: string;
}) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: FileInput is an input.
    <label class="button file" aria-disabled={action.busy}>
      {action.busy ? "Uploading…" : children}
      <FileInput onFile={(file) => action.run(() => onFile(file))()} />
    </label>
  );
}

type ButtonProps = {
  action: Action;
  onRun: () => unknown;
  children: ComponentChildren;
  label?: string;
  class?: string;
};

/** A busy one is not `disabled`, as it would lose the keyboard's focus. */
export const Button = ({ action, onRun, label, ...rest }: ButtonProps) => (
  <button
    {...rest}
    type="button"
    aria-label={label}
    aria-disabled={action.busy}
    onClick={action.run(onRun)}
  />
);

type FormProps = {
  verb: string;
  onSubmit: () => unknown;
  children?: ComponentChildren;
  beside?: ComponentChildren;
};

export function Form({ verb, onSubmit, children, beside }: FormProps) {
  const { run, busy, error } = useAction();
  return (
    <form class="stack" onSubmit={run(onSubmit)}>
      {children}
      <Problem error={error} />
      <div class="row">
        <button type="submit" class="primary" aria-disabled={busy}>
          {verb}
        </button>
        {beside}
      </div>
    </form>
  );
}

type RowsProps<T> = Bound<T[]> & {
  noun: string;
  blank: T;
  children: (row: T, change: (row: T) => void) => ComponentChildren;
};

/** A list of entries, each with some fields. */
export function Rows<T>({ noun, blank, value, onValue, children }: RowsProps<T>) {
  return (
    <>
      {value.map((row, i) => (
        <fieldset class="fields entry" aria-label={`${noun} ${i + 1}`}>
          {children(row, (changed) => onValue(value.with(i, changed)))}
          <button type="button" onClick={() => onValue(value.toSpliced(i, 1))}>
            Remove
          </button>
        </fieldset>
      ))}
      <p>
        <button type="button" onClick={() => onValue([...value, blank])}>
          Add a {noun}
        </button>
      </p>
    </>
  );
}

/** Of a file that a job writes. */
export const FormatField = (bound: Bound<"csv" | "parquet">) => (
  <Select
    label="Format"
    options={[
      ["csv", "CSV"],
      ["parquet", "Parquet"],
    ]}
    {...bound}
  />
);
