// The part of the train form that holds rows out.

import { fieldsOf } from "../../api/document";
import type { Column } from "../../api/types";
import { labelOf } from "../../text/labels";
import { plainOptions, Select } from "../../ui/controls";
import { SchemaFields } from "../../ui/schema-fields";
import { type Editing, namesOf } from "./draft";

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
