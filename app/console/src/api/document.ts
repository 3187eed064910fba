// The OpenAPI document, from which forms take their fields, hints and defaults.

import { send } from "./calls";
import type { Schemas, Version } from "./types";

export type JsonSchema = {
  $ref?: string;
  anyOf?: JsonSchema[];
  type?: string;
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  description?: string;
  items?: JsonSchema;
  properties?: Fields;
};
export type Fields = Record<string, JsonSchema>;
export type FamilyName = Version["family"];
export type Family = { name: FamilyName; summary: string; fields: Fields; params: Fields };
type Operation = {
  description: string;
  parameters: { name: string; schema: JsonSchema }[];
  requestBody: { content: { "application/json": { schema: JsonSchema } } };
};

let schemas: Fields = {};
let paths: Record<string, { post: Operation }> = {};

/** Before any page is drawn. */
export async function loadDocument() {
  const answer = await (await send("get", "/openapi.json", {})).json();
  [schemas, paths] = [answer.components.schemas, answer.paths];
}

/** What a value may be, apart from null. */
export function kindsOf(schema: JsonSchema): JsonSchema[] {
  if (schema.anyOf) return schema.anyOf.flatMap(kindsOf);
  if (schema.$ref) return kindsOf(schemas[schema.$ref.replace(/.*\//, "")] ?? {});
  return schema.type === "null" ? [] : [schema];
}

const propertiesOf = (schema: JsonSchema = {}) => kindsOf(schema)[0]?.properties ?? {};
export const fieldsOf = (name: keyof Schemas) => propertiesOf(schemas[name]);

export function readOptions(): Fields {
  const parameters = paths["/v1/datasets/preview"]?.post.parameters ?? [];
  return Object.fromEntries(parameters.map(({ name, schema }) => [name, schema]));
}

export function families(): Family[] {
  return Object.entries(paths)
    .filter(([path]) => path.endsWith("/train"))
    .map(([path, { post }]) => {
      const fields = propertiesOf(post.requestBody.content["application/json"].schema);
      const name = path.split("/")[2] as FamilyName;
      return { name, summary: post.description, fields, params: propertiesOf(fields.params) };
    });
}

export function family(name: string) {
  const found = families().find((x) => x.name === name);
  if (!found) throw new Error(`The service has no family ${name}.`);
  return found;
}
