// The parts of the train form for a family's params: by hand, by a search, and for augmentation.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { type Family, fieldsOf } from "../../api/document";
import type { Column, Schemas, Values } from "../../api/types";
import { Button, plainOptions, Rows, Select, splitList, Text } from "../../ui/controls";
import { useAction } from "../../ui/hooks";
import { Media } from "../../ui/media";
import { Problem } from "../../ui/messages";
import { jsonOrText, SchemaFields } from "../../ui/schema-fields";
import { DatasetPicker } from "../data/picker";
import type { Editing } from "./draft";

function Augmentation({ request, change, hasSounds }: Editing & { hasSounds: boolean }) {
  const augment = (request.params?.augment ?? {}) as Values;
  const [preview, setPreview] = useState<Schemas["Preview"]>();
  const action = useAction();
  const set = (changed: Values) => {
    setPreview(undefined);
    change({ params: { ...request.params, augment: changed } });
  };
  const show = async () => {
    const body = { augment, count: 4, column: request.features?.[0] };
    setPreview(await api.post("/v1/datasets/{id}/preview", { id: request.dataset ?? "" }, body));
  };
  const own = hasSounds ? ["gain", "microphone", "speed"] : ["rotate", "zoom", "flip", "contrast", "grid"];
  const [row] = preview?.rows ?? [];
  return (
    <fieldset class="stack">
      <legend>Augmentation</legend>
      <div class="fields">
        <SchemaFields
          fields={fieldsOf("Augment")}
          names={["shift", "noise", ...own]}
          prefix="params.augment."
          value={augment}
          onValue={set}
        />
        {hasSounds && (
          <DatasetPicker
            label="Background sounds"
            none="none"
            value={augment.background as string | undefined}
            onValue={(id) => set({ ...augment, background: id })}
          />
        )}
      </div>
      <p>
        <Button action={action} onRun={show}>
          Preview the augmentation
        </Button>
      </p>
      <Problem error={action.error} />
      {row && (
        <div class="gallery">
          {[row.original, ...row.variants].map((file, i) => (
            <figure>
              <Media
                type={hasSounds ? "audio" : "image"}
                file={file}
                label={i ? `Variant ${i}` : "Original"}
              />
              <figcaption>{i ? `Variant ${i}` : "Original"}</figcaption>
            </figure>
          ))}
        </div>
      )}
    </fieldset>
  );
}

const DIRECTIONS = [
  [1, "never falls"],
  [-1, "never rises"],
] as const;

function Monotone({ columns, request, change }: Editing & { columns: Column[] }) {
  const chosen = Object.entries((request.params?.monotone ?? {}) as Record<string, number>);
  const isFree = ({ name, type }: Column) =>
    type === "number" && name !== request.target && !chosen.some(([x]) => x === name);
  const free = columns.filter(isFree).map(({ name }) => name);
  const set = (entries: typeof chosen) =>
    change({ params: { ...request.params, monotone: Object.fromEntries(entries) } });
  return (
    <Rows noun="monotone column" blank={[free[0] ?? "", 1]} value={chosen} onValue={set}>
      {([name, direction], setRow) => (
        <>
          <Select
            label="As this column grows"
            options={plainOptions([name, ...free])}
            value={name}
            onValue={(x) => setRow([x, direction])}
          />
          <Select
            label="The prediction"
            options={DIRECTIONS}
            value={direction}
            onValue={(x) => setRow([name, x])}
          />
        </>
      )}
    </Rows>
  );
}

export function Params({ chosen, columns, ...editing }: Editing & { chosen: Family; columns: Column[] }) {
  const { augment, monotone, ...fields } = chosen.params;
  return (
    <>
      <p class="muted">Those that you leave blank are chosen for you.</p>
      <div class="fields">
        <SchemaFields
          key={chosen.name}
          fields={fields}
          prefix="params."
          value={editing.request.params ?? {}}
          onValue={(params) => editing.change({ params })}
        />
      </div>
      {monotone && <Monotone {...editing} columns={columns} />}
      {augment && <Augmentation {...editing} hasSounds={columns.some(({ type }) => type === "audio")} />}
    </>
  );
}

type Search = Schemas["Search"];
type Varied = [name: string, text: string];

function parseValues(text: string): Search["params"][string] {
  const [, low, high, log] = text.match(/^\s*(\S+) to (\S+)( log)?\s*$/) ?? [];
  if (low && high) return { low: Number(low), high: Number(high), log: Boolean(log) };
  const whole = jsonOrText(`[${text}]`);
  return Array.isArray(whole) ? whole : splitList(text).map(jsonOrText);
}

const writeValues = (values: Search["params"][string]) =>
  Array.isArray(values)
    ? JSON.stringify(values).slice(1, -1)
    : `${values.low} to ${values.high}${values.log ? " log" : ""}`;

export function SearchFields({ chosen, request, change }: Editing & { chosen: Family }) {
  const search = request.search as Search | undefined;
  const [varied, setVaried] = useState(
    Object.entries(search?.params ?? {}).map(([name, x]): Varied => [name, writeValues(x)]),
  );
  const onVaried = (changed: Varied[]) => {
    const filled = changed.filter(([, text]) => text.trim()).map(([name, text]) => [name, parseValues(text)]);
    setVaried(changed);
    change({ search: filled.length ? { ...search, params: Object.fromEntries(filled) } : undefined });
  };
  const names = Object.keys(chosen.params);
  return (
    <>
      <p class="muted">Try several values, and train with those that are best on the validation rows.</p>
      <Rows noun="param to vary" blank={[names.at(-1) ?? "", ""]} value={varied} onValue={onVaried}>
        {([name, text], set) => (
          <>
            <Select
              label="Param"
              options={plainOptions(names)}
              value={name}
              onValue={(x) => set([x, text])}
            />
            <Text
              label="Values"
              placeholder="3, 5, 8 or 0.01 to 1 log"
              value={text}
              onValue={(x) => set([name, x])}
            />
          </>
        )}
      </Rows>
      {search && (
        <div class="fields">
          <SchemaFields
            fields={fieldsOf("Search")}
            names={["trials", "seconds", "metric"]}
            value={search}
            onValue={(x) => change({ search: x })}
          />
        </div>
      )}
    </>
  );
}
