import { api, columnTypes, holdsFiles } from "../api.js";
import { Card, Field, Loaded, Paged, Problem, Table, format, go, html, useAction, useLoad, useState, when } from "../ui.js";
import { TrainForm } from "./train.js";

export function Upload() {
  const [options, setOptions] = useState("");
  const { run, busy, error } = useAction();
  const upload = async ({ target }) => {
    const [file] = target.files;
    target.value = "";
    const query = new URLSearchParams(options);
    query.set("name", file.name);
    go(`datasets/${(await api(`datasets?${query}`, { body: file })).id}`);
  };
  return html`
    <label class="drop">
      <input type="file" disabled=${busy} onChange=${run(upload)} />
      <b role="status">${busy ? "Uploading…" : "Drop a file here, or choose one"}</b>
      <small>CSV, Excel, JSON or Parquet, or a zip of images or sounds with a folder per class</small>
    </label>
    <${Problem} error=${error} />
    ${(error || options) && html`<${Field} label="Upload options" value=${options} onValue=${setOptions}
      hint="Such as day_first=true&decimal=, — then choose the file again." />`}`;
}

export const Datasets = () => html`
  <h1>Data</h1>
  <${Upload} />
  <${Paged} load=${(cursor) => api(`datasets?${cursor}`)}>${(items) => items.length > 0 && html`
    <${Card}><${Table} rows=${items} columns=${[
      ["Name", (x) => html`<a href="#/datasets/${x.id}">${x.name}</a>`],
      ["Rows", (x) => x.rows],
      ["Columns", (x) => x.columns.length],
      ["Uploaded", (x) => when(x.created_at)],
    ]} /><//>`}
  <//>`;

function summary({ type, top, min, max, mean }) {
  if (holdsFiles(type)) return "";
  if (type === "boolean") return `${format(100 * mean)}% true`;
  if (min !== null) return `${format(min)} to ${format(max)}`;
  return top.slice(0, 3).map(({ value }) => value.slice(0, 30)).join(", ");
}

export function Dataset({ id }) {
  const [types, setTypes] = useState({});
  const { data: options } = useLoad(columnTypes);
  const typeOf = ({ name, type }) => holdsFiles(type) ? type : html`
    <select aria-label="Type of ${name}" value=${Object.hasOwn(types, name) ? types[name] : type}
      onInput=${(event) => setTypes({ ...types, [name]: event.target.value })}>
      ${(options ?? [type]).map((option) => html`<option key=${option}>${option}</option>`)}
    </select>`;
  return html`<${Loaded} from=${useLoad(() => api(`datasets/${id}`), [id])}>${(dataset) => html`
    <div><h1>${dataset.name}</h1><small>${format(dataset.rows)} rows · ${dataset.columns.length} columns · ${dataset.id}</small></div>
    ${dataset.warnings.map((text) => html`<p class="notice warn">${text}</p>`)}
    <${TrainForm} dataset=${dataset} types=${types} />
    <${Card} title="Columns" note="A type that you change here applies to the training above.">
      <${Table} rows=${dataset.columns} columns=${[
        ["Name", (x) => x.name],
        ["Type", typeOf],
        ["Missing", (x) => x.missing],
        ["Distinct", (x) => x.distinct],
        ["Values", summary],
      ]} />
    <//>`}<//>`;
}
