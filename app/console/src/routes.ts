// The addresses of the pages.

import type { Values } from "./api/types";

export function currentRoute() {
  const [path = "", query] = location.hash.slice(2).split("?");
  return { steps: path.split("/"), query: new URLSearchParams(query) };
}

export function go(address: string) {
  location.hash = address;
}

/** Without a version, the page follows the live one. */
export const modelLink = (model: string, tab = "overview", version?: number | null) =>
  `#/models/${model}/${version ? `${version}/` : ""}${tab}`;
export const datasetLink = (id: string) => `#/datasets/${id}`;
export const jobLink = (id: string) => `#/jobs/${id}`;
export const openJob = ({ id }: { id: string }) => go(jobLink(id));

/** The form with a version's own request, some changes to it, and the field to look at. */
export function trainAgainLink(model: string, version: number, changes: Values = {}, focus = "") {
  const query = new URLSearchParams({ changes: JSON.stringify(changes), focus });
  return `${modelLink(model, "train", version)}?${query}`;
}
