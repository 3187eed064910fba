// Choose a file, see how it is read, correct that, and store it.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { readOptions } from "../../api/document";
import type { Column, Dataset, Schemas, Values } from "../../api/types";
import { datasetLink, go } from "../../routes";
import { explain } from "../../text/errors";
import { bytes, counted, quoted } from "../../text/format";
import { Check, FileInput, Form, Text, toggled } from "../../ui/controls";
import { useIsShown, useLoad } from "../../ui/hooks";
import { Card, Code, Fold } from "../../ui/layout";
import { Message, Problem, Warnings } from "../../ui/messages";
import { notify } from "../../ui/overlays";
import { jsonOrText, SchemaFields } from "../../ui/schema-fields";
import { Table } from "../../ui/tables";
import { Columns, textColumns } from "./columns";

type Reading = { options: Values; types: Record<string, Column["type"]>; skipped: string[] };
const USUAL = ["header", "columns", "delimiter", "encoding", "on_bad_row", "decimal", "day_first", "missing"];
const OWN_CONTROLS = ["types", "skip_columns", "append_to"];
/** Each change of an option sends the file again, so of a longer text only this much is previewed. */
const PREVIEW_BYTES = 8e6;
const isText = (file: File) => /\.(csv|tsv|txt|data|jsonl)$/i.test(file.name);

/** The options that list columns are read as CSV. */
const asEntry = (text: string) => `"${text.replaceAll('"', '""')}"`;
const fromEntry = (text: string) => text.replace(/^"(.*)"$/s, (_, inner) => inner.replaceAll('""', '"'));

function queryOf({ options, types, skipped }: Reading, base?: Dataset) {
  const entries = Object.entries(types).filter(([name]) => !skipped.includes(name));
  const listed = {
    types: entries.map(([name, type]) => asEntry(`${name}:${type}`)),
    skip_columns: skipped.map(asEntry),
  };
  return { ...options, ...listed, append_to: base?.id };
}

/** Takes what a message proposes. */
function withSetting(reading: Reading, name: string, value: unknown): Reading {
  const { options, types, skipped } = reading;
  const text = fromEntry(String(value));
  if (name === "skip_columns") return { ...reading, skipped: toggled(skipped, text, true) };
  if (name === "types") {
    const at = text.lastIndexOf(":");
    return { ...reading, types: { ...types, [text.slice(0, at)]: text.slice(at + 1) as Column["type"] } };
  }
  const earlier = (options.missing ?? []) as string[];
  return {
    ...reading,
    options: { ...options, [name]: name === "missing" ? [...earlier, value] : jsonOrText(String(value)) },
  };
}

/** Whole lines from the start of a long text. Undefined for another large file. */
async function sampleOf(file: File) {
  if (file.size <= (isText(file) ? 1 : 8) * PREVIEW_BYTES) return file;
  const start = new Uint8Array(await file.slice(0, PREVIEW_BYTES).arrayBuffer());
  // A cut would spoil UTF-16, which has zero bytes.
  return isText(file) && !start.includes(0) ? file.slice(0, start.lastIndexOf(10) + 1) : undefined;
}

function Preview({ preview, isPart }: { preview: Schemas["FilePreview"]; isPart: boolean }) {
  const { rows, columns, format, encoding, delimiter, header, first_rows } = preview;
  const facts = [
    `${counted(rows, "row")}${isPart ? " in the start of the file" : ""}`,
    counted(columns.length, "column"),
    format,
    encoding,
    delimiter && `separated by ${quoted(delimiter)}`,
    header === false && "no header",
  ];
  const shown = textColumns(columns);
  return (
    <>
      <p>{facts.filter(Boolean).join(" · ")}</p>
      {shown.length > 0 && <Table dense label="First rows" rows={first_rows} columns={shown} />}
    </>
  );
}

function FirstLines({ file }: { file: File }) {
  const { data } = useLoad(() => file.slice(0, 2000).text());
  if (!data || data.includes("\0")) return null;
  return <Code label="The start of the file" text={data.split(/\r?\n/).slice(0, 8).join("\n")} />;
}

function Reader({ file, base, onCancel }: { file: File; base?: Dataset; onCancel: () => void }) {
  const [reading, setReading] = useState<Reading>({ options: {}, types: {}, skipped: [] });
  const [name, setName] = useState(base?.name ?? file.name.slice(0, 200));
  const [refusal, setRefusal] = useState<{ error: unknown; of: Reading }>();
  const isShown = useIsShown();
  const query = queryOf(reading, base);
  const load = async () => {
    const sample = await sampleOf(file);
    return sample
      ? { ...(await api.post("/v1/datasets/preview", query, sample)), isPart: sample !== file }
      : null;
  };
  const { data: preview, error, isStale } = useLoad(load, [query], { debounce: 0.3, keepPrevious: true });
  const onSetting = (option: string, value: unknown) => setReading(withSetting(reading, option, value));
  const use = (column: string, isUsed: boolean) =>
    setReading({ ...reading, skipped: toggled(reading.skipped, column, !isUsed) });

  async function store() {
    setRefusal(undefined);
    try {
      const { id } = await api.post("/v1/datasets", { ...query, name }, file);
      if (isShown()) go(datasetLink(id));
      else notify(<a href={datasetLink(id)}>{name} is uploaded.</a>);
    } catch (error) {
      if (isShown()) setRefusal({ error, of: reading });
      else notify(<Message text={`${name} was not uploaded. ${explain(error)}`} />);
    }
  }

  const fields = readOptions();
  const others = Object.keys(fields).filter((x) => !USUAL.includes(x) && !OWN_CONTROLS.includes(x));
  const bound = {
    fields,
    value: reading.options,
    onValue: (options: Values) => setReading({ ...reading, options }),
  };
  const cancel = (
    <button type="button" onClick={onCancel}>
      Choose another file
    </button>
  );
  return (
    <Card title={file.name} note={`${bytes(file.size)} · Nothing is stored until you upload it.`}>
      <div class="stack" aria-busy={isStale}>
        {preview === undefined && !error && <p class="muted loading">Reading…</p>}
        {preview === null && <p class="muted">This file is too large for a preview.</p>}
        <Problem error={refusal?.of === reading ? refusal.error : error} onSetting={onSetting} />
        <Warnings texts={preview?.warnings} onSetting={onSetting} />
        {preview ? (
          <Preview preview={preview} isPart={preview.isPart} />
        ) : error ? (
          <FirstLines file={file} />
        ) : null}
      </div>
      <Form verb="Upload" onSubmit={store} beside={cancel}>
        <div class="fields">
          <Text
            label="Name"
            required
            value={name}
            onValue={setName}
            hint="A schedule takes uploads by their name."
          />
        </div>
        <Fold title="How the file is read" opens={Boolean(error) || preview?.header === false}>
          <div class="fields">
            <SchemaFields {...bound} names={USUAL} />
          </div>
          <Fold title="Rarer options" opens={others.some((x) => x in reading.options)}>
            <div class="fields">
              <SchemaFields {...bound} names={others} />
            </div>
          </Fold>
        </Fold>
        <Fold title="Columns and their types">
          <Columns
            columns={preview?.columns ?? []}
            types={reading.types}
            onType={(column, type) => setReading({ ...reading, types: { ...reading.types, [column]: type } })}
            isUsed={() => true}
            onUse={use}
          />
        </Fold>
        {reading.skipped.length + Object.keys(reading.types).length > 0 && (
          <div class="checks">
            {reading.skipped.map((x) => (
              <Check label={`Skip ${x}`} value={true} onValue={() => use(x, true)} />
            ))}
            {Object.entries(reading.types).map(([column, type]) => (
              <Check
                label={`Read ${column} as ${type}`}
                value={true}
                onValue={() =>
                  setReading({
                    ...reading,
                    types: Object.fromEntries(Object.entries(reading.types).filter(([x]) => x !== column)),
                  })
                }
              />
            ))}
          </div>
        )}
      </Form>
    </Card>
  );
}

/** With `base`, the file's rows are added to those of that dataset. */
export function Upload({ base }: { base?: Dataset }) {
  const [file, setFile] = useState<File>();
  if (file) return <Reader file={file} base={base} onCancel={() => setFile(undefined)} />;
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: FileInput is an input.
    <label class="drop file">
      <FileInput onFile={setFile} />
      <b>Drop a file here, or choose one</b>
      <small>CSV, Excel, JSON or Parquet, or a zip of images or sounds with a folder for each class</small>
    </label>
  );
}
