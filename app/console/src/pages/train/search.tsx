// The part of the train form that searches over params.

import { useState } from "preact/hooks";
import { type Family, fieldsOf } from "../../api/document";
import type { Schemas } from "../../api/types";
import { plainOptions, Rows, Select, splitList, Text } from "../../ui/controls";
import { jsonOrText, SchemaFields } from "../../ui/schema-fields";
import type { Editing } from "./draft";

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
