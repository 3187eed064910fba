// Calls to the public API. A route's parameters, body and answer are typed by the OpenAPI document.

import type { paths } from "./schema";
import { storedKey, storeKey } from "./session";

type Method = "get" | "post" | "put" | "patch" | "delete";
type Route<M extends Method> = { [P in keyof paths]: paths[P][M] extends object ? P : never }[keyof paths];
type Part<T, Name extends string> = T extends { [K in Name]?: infer X }
  ? [NonNullable<X>] extends [never]
    ? unknown
    : NonNullable<X>
  : unknown;
type Json<T> = T extends { content: { "application/json": infer X } } ? X : never;
type Params<Op> = Part<Part<Op, "parameters">, "path"> & Part<Part<Op, "parameters">, "query"> & object;
type Body<Op> = Json<Part<Op, "requestBody">> | Blob;
type Answer<Op> = Op extends { responses: infer R } ? Json<R[keyof R & (200 | 201 | 202)]> : never;

export class ApiError extends Error {
  constructor(
    readonly code: string,
    readonly detail: string,
    /** The detail without its remedy, where the service gives that. */
    override readonly cause?: string,
  ) {
    super(detail);
  }
}

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

function addressOf(route: string, params: object) {
  const query = new URLSearchParams();
  let path = route.slice(1);
  for (const [name, value] of Object.entries(params)) {
    if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, () => encodeURIComponent(value));
    else for (const entry of [value ?? []].flat()) query.append(name, entry);
  }
  return `${path}?${query}`;
}

type Options = { body?: unknown; key?: string | null; signal?: AbortSignal };

export async function send(method: Method, route: string, params: object, options: Options = {}) {
  const { body, key = storedKey(), signal } = options;
  const response = await fetch(addressOf(route, params), {
    method: method.toUpperCase(),
    headers: { Authorization: `Bearer ${key}` },
    body: body === undefined || body instanceof Blob ? body : JSON.stringify(body),
    signal,
  }).catch(() => {
    throw new ApiError("unreachable", "The service does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && key === storedKey()) storeKey(null);
  const other = { code: "unexpected_answer", detail: `The server answered ${response.status}.` };
  const { code, detail, cause } = { ...other, ...(await response.json().catch(() => ({}))) };
  throw new ApiError(code, detail, cause);
}

function caller<M extends Method>(method: M) {
  return async <P extends Route<M>>(
    route: P,
    params: Params<paths[P][M]>,
    body?: Body<paths[P][M]>,
  ): Promise<Answer<paths[P][M]>> => {
    const response = await send(method, route, params, { body });
    return JSON.parse((await response.text()) || "null");
  };
}

export const api = {
  get: caller("get"),
  post: caller("post"),
  put: caller("put"),
  patch: caller("patch"),
  delete: caller("delete"),
};

export type Page<T> = { items: T[]; next: string | null };

/** The entries of every page, or of the first so many. */
export async function pages<T>(load: (cursor?: string) => Promise<Page<T>>, most = Infinity) {
  let { items, next } = await load();
  for (let count = 1; next && count < most; count++) {
    const more = await load(next);
    [items, next] = [[...items, ...more.items], more.next];
  }
  return { items, next };
}

export const allModels = async () =>
  (await pages((cursor) => api.get("/v1/models", { cursor, limit: 1000 }))).items;

/** Null where the service answers with this code. */
export function orNull<T>(answer: Promise<T>, code: string) {
  return answer.catch((error) => (hasCode(error, code) ? null : Promise.reject(error)));
}

/** A link could not send the key. The file takes the name that the service gives it. */
export async function download<P extends Route<"get">>(
  route: P,
  params: Params<paths[P]["get"]>,
  fallback = "download",
) {
  const response = await send("get", route, params);
  const name = response.headers.get("content-disposition")?.match(/filename="(.+)"/)?.[1] ?? fallback;
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
