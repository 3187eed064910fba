// What the train form holds, where that starts from, and the request that it makes.

import { type Family, type FamilyName, family, kindsOf } from "../../api/document";
import { type Column, type Dataset, isMedia, type Values, type Version } from "../../api/types";

/** The fields that the form treats specially. The others pass through as they are. */
export type Request = Values & {
  dataset?: string;
  target?: string | string[];
  features?: string[];
  leave_out?: string[];
  types?: Record<string, Column["type"]>;
  params?: Values;
  split?: Values;
};
export type Draft = { model: string; family: FamilyName; request: Request };
export type Editing = { request: Request; change: (changes: Request) => void };

/** For these fields the service looks for a column by its name, unless they are null. */
export const NULLABLE = ["rating", "event", "quantity"];
/** Stands for that null, as the form takes null for no choice. */
export const NO_COLUMN = false;

export const namesOf = (columns: Column[]) => columns.map(({ name }) => name);

export function suggestName(file: string) {
  const plain = file.replace(/\..*/, "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return (
    plain
      .match(/[a-z0-9_]+/g)
      ?.join("-")
      .slice(0, 100) ?? "model"
  );
}

/** The columns that a family's fields probably mean. A detector of anomalies needs no labels. */
function guesses({ name: chosen, fields }: Family, columns: Column[]): Request {
  const named = (pattern: RegExp) => columns.find(({ name }) => pattern.test(name))?.name;
  const all: Values = {
    target: chosen === "anomaly" ? undefined : (named(/^(target|label|class|y)$/i) ?? columns.at(-1)?.name),
    user: named(/user|customer/i),
    item: named(/item|movie|product|film|sku|stock_?code/i),
    rating: named(/rating|stars/i),
    time: columns.find(({ type }) => type === "datetime")?.name ?? named(/^time(stamp)?$/i),
    action: named(/action/i),
    reward: named(/reward/i),
    done: named(/^done$/i),
  };
  return Object.fromEntries(Object.entries(all).filter(([name]) => name in fields));
}

export function firstDraft({ id, name, columns }: Dataset): Draft {
  const { user, item, rating } = guesses(family("collaborative"), columns);
  const hasMedia = columns.some(isMedia);
  const isLog = user && item && (rating || columns.length <= 8);
  const chosen = hasMedia ? "conv" : isLog ? "collaborative" : "xgboost";
  return {
    model: suggestName(name),
    family: chosen,
    request: { ...guesses(family(chosen), columns), dataset: id },
  };
}

const isSame = (one: unknown, other: unknown) =>
  JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** Only what differs from the defaults, so that the form shows what was chosen. */
function chosenAmong(values: Values, fields: Family["fields"]): Values {
  const entries = Object.entries(values).flatMap(([name, value]): [string, unknown][] => {
    const schema = fields[name];
    const inner = schema && ["params", "split", "augment"].includes(name) && kindsOf(schema)[0]?.properties;
    if (inner) return [[name, chosenAmong(value as Values, inner)]];
    return !schema || isSame(value, schema.default) ? [] : [[name, value]];
  });
  return Object.fromEntries(entries);
}

export function draftOf({ model, family: name, request, feedback }: Version, changes: Values = {}): Draft {
  const { fields, params } = family(name);
  // These were for that one training.
  const { promote, force, numbering, ...kept } = request;
  const columns = Object.entries(kept).filter(([field]) =>
    ["target", "user", "item", "action", "reward"].includes(field),
  );
  const chosen: Request = {
    ...chosenAmong(kept, fields),
    ...Object.fromEntries(columns.filter(([, x]) => x)),
  };
  if (feedback && request.dataset) for (const field of NULLABLE) chosen[field] ??= NO_COLUMN;
  for (const [field, value] of Object.entries(changes)) {
    if (field in fields) chosen[field] = value;
    else if (field in params) chosen.params = { ...chosen.params, [field]: value };
  }
  return { model, family: name, request: chosen };
}

/** Params and what goes with them are each family's own. */
export function withFamily(draft: Draft, name: FamilyName, columns: Column[]): Draft {
  const { params, search, task, target, ...kept } = draft.request;
  const keepsTarget = typeof target === "string" && name !== "anomaly";
  const request = { ...guesses(family(name), columns), ...kept, ...(keepsTarget && { target }) };
  return { ...draft, family: name, request };
}

/** The columns that have a role, and so are no features, each with that role. */
export function rolesOf({ target, weight }: Request) {
  const targets = [target ?? []].flat().map((name) => [name, "target"] as const);
  return new Map<unknown, string>([[weight, "row weights"], ...targets]);
}

export function bodyOf({ family: name, request }: Draft, columns: Column[]) {
  const { fields } = family(name);
  const accepted: Request = Object.fromEntries(Object.entries(request).filter(([field]) => field in fields));
  const isThere = (column: string) => columns.some((x) => x.name === column);
  const roles = rolesOf(accepted);
  const leftOut = accepted.leave_out?.filter(isThere);
  return {
    ...accepted,
    ...Object.fromEntries(
      NULLABLE.filter((field) => accepted[field] === NO_COLUMN).map((field) => [field, null]),
    ),
    types: Object.fromEntries(Object.entries(accepted.types ?? {}).filter(([column]) => isThere(column))),
    features: accepted.features?.filter((column) => !roles.has(column) && !leftOut?.includes(column)),
    leave_out: leftOut,
  };
}
