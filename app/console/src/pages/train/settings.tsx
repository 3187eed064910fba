// The parts of the train form that name columns and tables, and set the split and the threshold.

import { api } from "../../api/calls";
import { type Family, fieldsOf } from "../../api/document";
import type { Column, Model, Schemas } from "../../api/types";
import { isMedia } from "../../api/types";
import { labelOf } from "../../text/labels";
import { Check, Checks, NumberField, type Option, plainOptions, Select } from "../../ui/controls";
import { useLoad } from "../../ui/hooks";
import { SchemaFields } from "../../ui/schema-fields";
import { DatasetPicker, describeDataset, useDataset } from "../data/picker";
import { type Editing, NO_COLUMN, NULLABLE } from "./draft";

type OfColumns = Editing & { chosen: Family; columns: Column[] };
const ROLES = ["user", "item", "rating", "time", "event", "quantity", "basket", "action", "reward", "done"];
/** Where none is chosen, the service looks for one by its name. */
const FOUND_BY_NAME = ["user", "item", ...NULLABLE, "action", "reward", "done"];
const namesOf = (columns: Column[]) => columns.map(({ name }) => name);

export function ColumnSelect({ name, columns, request, change }: OfColumns & { name: string }) {
  const options: Option<unknown>[] = [[undefined, FOUND_BY_NAME.includes(name) ? "automatic" : "none"]];
  if (NULLABLE.includes(name)) options.push([NO_COLUMN, "none"]);
  options.push(...plainOptions(namesOf(columns)));
  return (
    <Select
      name={name}
      label={labelOf(name)}
      options={options}
      value={request[name]}
      onValue={(x) => change({ [name]: x })}
    />
  );
}

function Target(props: OfColumns) {
  const { chosen, columns, request, change } = props;
  const { target } = request;
  const takesSeveral = chosen.fields.target?.anyOf?.some(({ type }) => type === "array");
  const onSeveral = (isOn: boolean) => change({ target: isOn ? [target ?? []].flat() : target?.[0] });
  return (
    <>
      {Array.isArray(target) ? (
        <Checks
          label="Targets"
          names={namesOf(columns)}
          value={target}
          onValue={(x) => change({ target: x })}
        />
      ) : (
        <ColumnSelect {...props} name="target" />
      )}
      {takesSeveral && (
        <Check label="Several yes-or-no targets" value={Array.isArray(target)} onValue={onSeveral} />
      )}
    </>
  );
}

export function Roles(props: OfColumns) {
  const { chosen, columns, request, change } = props;
  const own = (names: string[]) => names.filter((name) => name in chosen.fields);
  const media = namesOf(columns.filter(isMedia));
  return (
    <>
      {"target" in chosen.fields && <Target {...props} />}
      {chosen.name === "conv" && media.length > 1 && (
        <Select
          label="Learn from"
          options={plainOptions(media)}
          value={request.features?.[0] ?? ""}
          onValue={(x) => change({ features: [x] })}
        />
      )}
      {own(ROLES).map((name) => (
        <ColumnSelect key={name} {...props} name={name} />
      ))}
      {own(["state", "next_state"]).map((name) => (
        <Checks
          label={`${labelOf(name)} (without a tick, by the columns' names)`}
          names={namesOf(columns)}
          value={(request[name] ?? []) as string[]}
          onValue={(names) => change({ [name]: names.length ? names : undefined })}
        />
      ))}
    </>
  );
}

function AttributeTable({
  name,
  inherited,
  request,
  change,
}: Editing & { name: string; inherited: unknown }) {
  const table = useDataset(typeof inherited === "string" ? inherited : null);
  const none = table
    ? `as the live version: ${describeDataset(table)}`
    : inherited
      ? "the model's own"
      : "none";
  const value = request[name] as string | undefined;
  return (
    <DatasetPicker
      name={name}
      label={labelOf(name)}
      none={none}
      value={value}
      onValue={(id) => change({ [name]: id })}
    />
  );
}

/** A training that names no table keeps that of the live version, or the one from launch day. */
export function AttributeTables({ model, ...editing }: Editing & { model?: Model }) {
  const version = model?.aliases.live;
  const load = async () =>
    model && version
      ? api.get("/v1/models/{model}/versions/{version}", { model: model.name, version })
      : null;
  const live = useLoad(load, [model?.name, version]).data?.request;
  return (
    <>
      <AttributeTable {...editing} name="items" inherited={live?.items ?? (model && !version)} />
      <AttributeTable {...editing} name="users" inherited={live?.users} />
    </>
  );
}

const SPLITS = {
  auto: "as suits the data",
  random: "at random",
  time: "by time",
  group: "by group",
  column: "as a column says",
};

export function SplitFields({ columns, request, change }: Editing & { columns: Column[] }) {
  const { method, time, group, column, origins, ...sizes } = request.split ?? {};
  const by = (["time", "group", "column"] as const).find((name) => request.split?.[name] !== undefined);
  const eligible = (kind: string) =>
    namesOf(columns.filter(({ type }) => kind !== "time" || type === "datetime" || type === "number"));
  const onKind = (kind: string) => {
    const first =
      columns.find(({ type }) => kind === "time" && type === "datetime")?.name ?? eligible(kind)[0];
    change({
      split: { ...sizes, ...(kind === "auto" || kind === "random" ? { method: kind } : { [kind]: first }) },
    });
  };
  return (
    <div class="fields">
      <Select
        name="split"
        label="Hold rows out"
        hint="The test should be like the rows that come next: later ones, or those of new customers."
        options={Object.entries(SPLITS)}
        value={by ?? String(method ?? "auto")}
        onValue={onKind}
      />
      {by && (
        <Select
          label={labelOf(`split.${by}`)}
          options={plainOptions(eligible(by))}
          value={String(request.split?.[by])}
          onValue={(name) => change({ split: { ...request.split, [by]: name } })}
        />
      )}
      <SchemaFields
        fields={fieldsOf("Split")}
        names={["validation", "test", "folds", ...(by === "time" ? ["origins"] : [])]}
        prefix="split."
        value={request.split ?? {}}
        onValue={(split) => change({ split })}
      />
    </div>
  );
}

type Threshold = Schemas["LogisticRequest"]["threshold"];
const THRESHOLDS: Record<string, [text: string, first: Threshold]> = {
  fixed: ["a fixed probability", undefined],
  best_f1: ["that with the best F1", "best_f1"],
  min_precision: ["reach a precision", { min_precision: 0.9 }],
  min_recall: ["reach a recall", { min_recall: 0.9 }],
  cost: ["that with the lowest cost", { cost: { false_positive: 1, false_negative: 1 } }],
};

export function ThresholdFields({ request, change }: Editing) {
  const rule = request.threshold as Threshold;
  const kind =
    typeof rule === "object" ? String(Object.keys(rule)[0]) : typeof rule === "string" ? rule : "fixed";
  const set = (threshold: unknown) => change({ threshold });
  const share = { min: 0, max: 1 };
  const costs = typeof rule === "object" && "cost" in rule ? rule.cost : undefined;
  return (
    <>
      <Select
        name="threshold"
        label="Threshold"
        hint="For two classes: from which probability a row is positive."
        options={Object.entries(THRESHOLDS).map(([name, [text]]) => [name, text] as const)}
        value={kind}
        onValue={(name) => set(THRESHOLDS[name]?.[1])}
      />
      {kind === "fixed" && (
        <NumberField
          label="Positive from"
          placeholder="0.5"
          {...share}
          value={rule as number}
          onValue={set}
        />
      )}
      {kind.startsWith("min_") && (
        <NumberField
          label="At least"
          required
          {...share}
          value={Object.values(rule as object)[0] ?? undefined}
          onValue={(x) => set({ [kind]: x ?? null })}
        />
      )}
      {costs &&
        (["false_positive", "false_negative"] as const).map((name) => (
          <NumberField
            label={`Cost of a ${name.replace("_", " ")}`}
            required
            min={0}
            value={costs[name]}
            onValue={(x) => set({ cost: { ...costs, [name]: x } })}
          />
        ))}
    </>
  );
}
