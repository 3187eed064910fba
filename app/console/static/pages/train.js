// A train form for any family, generated from its schema.

import { api, families } from "../api.js";
import { Card, Field, Loaded, Problem, go, html, useAction, useLoad, useState, words } from "../ui.js";

const COLUMN_FIELDS = ["target", "user", "item", "rating", "action", "reward", "done"];
const LIST_FIELDS = ["state", "next_state"];
const DATASET_FIELDS = ["items", "users"];
const kinds = (schema) => schema.anyOf?.filter(({ type }) => type !== "null") ?? [schema];

function Param({ name, schema, value = "", onValue }) {
  const [kind, ...others] = kinds(schema);
  const usual = schema.default ?? null;
  const placeholder = usual === null ? "automatic" : typeof usual === "string" ? usual : JSON.stringify(usual);
  const shared = { label: name, hint: schema.description?.replaceAll("`", ""), value, onValue };
  const choices = others.length ? null : kind.type === "boolean" ? ["true", "false"] : kind.enum;
  if (choices) return html`<${Field} ...${shared} options=${[["", `default (${placeholder})`], ...choices]} />`;
  return html`<${Field} ...${shared} placeholder=${placeholder} />`;
}

/** Numbers, lists and objects are typed as JSON, and anything else is text. */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function guesses({ columns }) {
  const named = (pattern) => columns.find(({ name }) => pattern.test(name))?.name ?? "";
  return {
    target: named(/^(target|label|class|y)$/i) || columns.at(-1).name,
    user: named(/user|customer/i),
    item: named(/item|movie|product|film/i),
    rating: named(/rating|score|stars/i),
    ...Object.fromEntries(["action", "reward", "done"].map((name) => [name, named(new RegExp(name, "i"))])),
  };
}

function Form({ dataset, types, known, others }) {
  const guessed = guesses(dataset);
  const hasMedia = dataset.columns.some(({ type }) => type === "image" || type === "audio");
  const [family, setFamily] = useState(hasMedia ? "conv" : guessed.user && guessed.item && guessed.rating ? "collaborative" : "xgboost");
  const [model, setModel] = useState(dataset.name.replace(/\..*/, "").replace(/[^\w-]+/g, "-").toLowerCase() || "model");
  const [chosen, setChosen] = useState(guessed);
  const [params, setParams] = useState({});
  const [promote, setPromote] = useState("false");
  const { run, busy, error } = useAction();
  const { fields, params: schemas, summary } = known[family];
  const own = (names) => names.filter((name) => name in fields);
  const columns = dataset.columns.map(({ name }) => name);
  const choose = (name) => (value) => setChosen({ ...chosen, [name]: value });

  async function train() {
    const filled = own([...COLUMN_FIELDS, ...LIST_FIELDS, ...DATASET_FIELDS]).filter((name) => chosen[name]?.length);
    const body = {
      ...("rating" in fields && { rating: null }),
      ...Object.fromEntries(filled.map((name) => [name, chosen[name]])),
      dataset: dataset.id,
      types,
      promote: parsed(promote),
      params: Object.fromEntries(Object.entries(params).filter(([, text]) => text).map(([name, text]) => [name, parsed(text)])),
    };
    go(`jobs/${(await api(`${family}/${model}/train`, { body })).id}`);
  }

  return html`
    <form class="stack" onSubmit=${run(train)}>
      <div class="fields">
        <${Field} label="Model name" required pattern="[A-Za-z0-9_\\-]+" value=${model} onValue=${setModel} />
        <${Field} label="Family" hint=${summary} options=${Object.keys(known)} value=${family}
          onValue=${(name) => (setFamily(name), setParams({}))} />
        ${own(COLUMN_FIELDS).map((name) => html`
          <${Field} label=${words(name)} options=${[["", "none"], ...columns]} value=${chosen[name]} onValue=${choose(name)} />`)}
        ${own(LIST_FIELDS).map((name) => html`
          <${Field} label=${words(name)} multiple options=${columns}
            onValue=${(_, { target }) => choose(name)([...target.selectedOptions].map(({ value }) => value))} />`)}
        ${own(DATASET_FIELDS).map((name) => html`
          <${Field} label="Attributes of ${name}" options=${[["", "none"], ...others.map((x) => [x.id, x.name])]} onValue=${choose(name)} />`)}
        <${Field} label="Go live" hint="A first version always does." value=${promote} onValue=${setPromote}
          options=${[["false", "no"], ["if_better", "if it is better"], ["true", "yes"]]} />
      </div>
      <details>
        <summary>Params</summary>
        <div class="fields">${Object.entries(schemas).map(([name, schema]) => html`
          <${Param} name=${name} schema=${schema} value=${params[name]} onValue=${(text) => setParams({ ...params, [name]: text })} />`)}
        </div>
      </details>
      <${Problem} error=${error} />
      <p><button class="primary" disabled=${busy}>Train</button></p>
    </form>`;
}

export function TrainForm(props) {
  const loaded = useLoad(() => Promise.all([families(), api("datasets")]));
  return html`
    <${Card} title="Train a model">
      <${Loaded} from=${loaded}>${([known, { items }]) => html`<${Form} ...${props} known=${known} others=${items} />`}<//>
    <//>`;
}
