import { api } from "../../api/calls";
import type { Model, Schemas, Version } from "../../api/types";
import { datum } from "../../text/format";

/** The names of the items' attributes. Before the first version, one of the items tells them. */
export async function attributesOf({ name: model }: Model, version?: Version) {
  if (version?.family === "collaborative" || version?.family === "content") return version.details.attributes;
  const [first] = (await api.get("/v1/models/{model}/popular", { model, n: 1 })).items;
  return first
    ? Object.keys((await api.get("/v1/models/{model}/items/{item}", { model, item: first.item })).attributes)
    : [];
}

export const titleAmong = (names: string[]) => names.find((name) => /title|name|description/i.test(name));

export const titleOf = (
  { item, attributes }: Pick<Schemas["ItemReason"], "item" | "attributes">,
  title?: string,
) => datum((title && attributes?.[title]) ?? item);
