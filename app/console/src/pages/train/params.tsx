// The part of the train form for a family's params, with monotone columns and augmentation.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { type Family, fieldsOf } from "../../api/document";
import type { Column, Schemas, Values } from "../../api/types";
import { Button, plainOptions, Rows, Select } from "../../ui/controls";
import { useAction } from "../../ui/hooks";
import { Media } from "../../ui/media";
import { Problem } from "../../ui/messages";
import { SchemaFields } from "../../ui/schema-fields";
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
  const ofMedium = hasSounds
    ? ["gain", "microphone", "speed"]
    : ["rotate", "zoom", "flip", "contrast", "grid"];
  const [row] = preview?.rows ?? [];
  return (
    <fieldset class="stack">
      <legend>Augmentation</legend>
      <div class="fields">
        <SchemaFields
          fields={fieldsOf("Augment")}
          names={["shift", "noise", ...ofMedium]}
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
