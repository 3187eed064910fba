// Controls that are made from the OpenAPI document's description of some fields.

import { type Fields, type JsonSchema, kindsOf } from "../api/document";
import type { Values } from "../api/types";
import { choiceLabel, hasLabel, labelOf } from "../text/labels";
import { type Bound, type Option, Parsed, Select, splitList } from "./controls";

/** Numbers, lists and objects are typed as JSON, and anything else is text. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** A text that is no value of the field is sent as it is, and the service says what is wrong. */
function parse(text: string, kinds: JsonSchema[]) {
  if (kinds.every(({ type }) => type === "string")) return text || undefined;
  if (!text.trim()) return undefined;
  const value = jsonOrText(text.trim());
  if (Array.isArray(value) || !kinds.every(({ type }) => type === "array")) return value;
  return kinds[0]?.items?.type === "string" ? splitList(text) : splitList(text).map(jsonOrText);
}

function write(value: unknown): string {
  if (Array.isArray(value) && value.every((x) => typeof x !== "object")) return value.join(", ");
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** For the fields that are typed as JSON. */
const EXAMPLES: Record<string, string> = {
  events: '{"view": 1, "purchase": 5}',
  types: '{"zip": "category"}',
  "params.class_weight": 'balanced, or {"yes": 3}',
  "params.transforms": '[{"op": "log", "columns": ["x"]}]',
};

const choicesOf = (kind: JsonSchema) =>
  kind.type === "boolean" ? [true, false] : "const" in kind ? [kind.const] : kind.enum;

function SchemaField({
  name,
  label,
  schema,
  value,
  onValue,
}: Bound<unknown> & { name: string; label: string; schema: JsonSchema }) {
  const kinds = kindsOf(schema);
  const shared = { name, label, hint: schema.description, value, onValue };
  if (kinds.every(choicesOf)) {
    const choices = kinds.flatMap((kind) => choicesOf(kind) ?? []).filter((x) => x !== schema.default);
    const usual: Option<unknown> = [undefined, choiceLabel(schema.default ?? "automatic")];
    const options = [usual, ...choices.map((x): Option<unknown> => [x, choiceLabel(x)])];
    return <Select {...shared} value={value === schema.default ? undefined : value} options={options} />;
  }
  const example = EXAMPLES[name];
  const placeholder = example ? `such as ${example}` : write(schema.default).replace("{}", "");
  return <Parsed {...shared} placeholder={placeholder} parse={(text) => parse(text, kinds)} write={write} />;
}

type Props = Bound<Values> & {
  fields: Fields;
  /** Default: all. Those that `fields` lacks are passed over. */
  names?: string[];
  /** Where they lie in the request, such as `split.`. Params go by their own names. */
  prefix?: string;
};

export function SchemaFields({ fields, names = Object.keys(fields), prefix = "", value, onValue }: Props) {
  const label = (name: string) =>
    prefix.startsWith("params.") ? name : labelOf(hasLabel(prefix + name) ? prefix + name : name);
  return (
    <>
      {names.map(
        (name) =>
          fields[name] && (
            <SchemaField
              key={name}
              name={prefix + name}
              label={label(name)}
              schema={fields[name]}
              value={value[name]}
              onValue={(changed) => onValue({ ...value, [name]: changed })}
            />
          ),
      )}
    </>
  );
}
