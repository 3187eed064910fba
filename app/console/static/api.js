// Calls to the public API. The key lasts as long as the browser tab.

export const session = {
  get key() {
    return sessionStorage.getItem("key");
  },
  set key(value) {
    value ? sessionStorage.setItem("key", value) : sessionStorage.removeItem("key");
    dispatchEvent(new Event("session"));
  },
};

async function send(path, { method, body, key = session.key, signal } = {}) {
  const response = await fetch(path, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: { Authorization: `Bearer ${key}` },
    body: body === undefined || body instanceof Blob ? body : JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The service does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) session.key = null;
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(problem.detail);
}

export async function api(path, options) {
  const response = await send(`v1/${path}`, options);
  return response.status === 204 ? null : response.json();
}

/** Calls `listener` with each batch of a job's progress events, until the job ends. */
export async function followJob(id, listener, signal) {
  const { body } = await send(`v1/jobs/${id}/events`, { signal });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const events = (unfinished + piece.value).split("\n\n");
    unfinished = events.pop();
    const progress = events.filter((text) => text.includes("event: progress\n"));
    listener(progress.map((text) => JSON.parse(text.slice(text.indexOf("data: ") + 6))));
  }
}

let described;

async function description() {
  described ??= await (await send("openapi.json")).json();
  return described;
}

/** The types of column whose cells are files. */
export const holdsFiles = (type) => ["image", "audio", "font"].includes(type);

/** The types that a column of text can be given. */
export async function columnTypes() {
  const { ColumnProfile } = (await description()).components.schemas;
  return ColumnProfile.properties.type.enum.filter((name) => !holdsFiles(name));
}

/** Each family's summary, and the schemas of its request and params, from the OpenAPI document. */
export async function families() {
  const { components, paths } = await description();
  // An optional body is any of its schema and null.
  const follow = ({ $ref, anyOf }) => anyOf ? follow(anyOf[0]) : components.schemas[$ref.split("/").pop()];
  const found = {};
  for (const [path, { post }] of Object.entries(paths)) {
    if (!path.endsWith("/train")) continue;
    const fields = follow(post.requestBody.content["application/json"].schema).properties;
    found[path.split("/")[2]] = { summary: post.description, fields, params: follow(fields.params).properties };
  }
  return found;
}
