// The pieces that every page is made of. Preact writes all values as text, never as markup.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";
import { useEffect, useId, useState } from "./vendor/hooks.js";

export { useEffect, useRef, useState } from "./vendor/hooks.js";
export const html = htm.bind(h);
export const go = (path) => (location.hash = `#/${path}`);

export function format(value) {
  if (value === null || value === undefined) return "–";
  if (Array.isArray(value)) return value.map(format).join(", ") || "none";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(2);
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function words(name) {
  const spaced = name.replaceAll("_", " ").replace(/\b(rmse|mse|mae|auc|ndcg|f1|r2)\b/, (x) => x.toUpperCase());
  return spaced[0].toUpperCase() + spaced.slice(1);
}

/** What `load` gives. It runs again on `reload`, when `keys` change, and every so many seconds. */
export function useLoad(load, keys = [], everySeconds = 0) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((count) => count + 1);
  const key = JSON.stringify(keys);
  useEffect(() => {
    let wanted = true;
    let timer;
    load()
      .then((data) => wanted && setState({ data, key }), (error) => wanted && setState({ error, key }))
      .then(() => wanted && everySeconds && (timer = setTimeout(reload, everySeconds * 1000)));
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round, everySeconds]);
  return { ...(state.key === key && state), reload };
}

/** `run` wraps an event handler, so that it shows as busy and its failure as a message. */
export function useAction() {
  const [state, setState] = useState({});
  const run = (action) => async (event) => {
    event?.preventDefault();
    setState({ busy: true });
    try {
      await action(event);
      setState({});
    } catch (error) {
      setState({ error });
    }
  };
  return { ...state, run };
}

export const Problem = ({ error }) => error && html`<p class="notice bad" role="alert">${error.message ?? error.detail}</p>`;

export function Loaded({ from: { data, error, reload }, children }) {
  if (error) return html`<${Problem} error=${error} /><p><button onClick=${reload}>Try again</button></p>`;
  return data === undefined ? html`<p class="muted" role="status">Loading…</p>` : children(data);
}

export const Card = ({ title, note, children }) => html`
  <section class="card">
    ${title && html`<div><h2>${title}</h2>${note && html`<small>${note}</small>`}</div>`}
    ${children}
  </section>`;

export const Empty = ({ title, children }) => html`<section class="card empty"><h2>${title}</h2>${children}</section>`;

const TONES = {
  good: ["live", "succeeded", "good_fit", "active"],
  bad: ["failed", "large", "revoked"],
  warn: ["high_bias", "high_variance", "both", "nothing_learned", "moderate"],
  busy: ["running"],
};

export function Badge({ children: text }) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(text)) ?? "";
  return html`<span class="badge ${tone}">${text.replaceAll("_", " ")}</span>`;
}

/** `columns` are pairs of a heading and a function from a row to its cell. */
export function Table({ rows, columns }) {
  const aligned = columns.map(([, cell]) => (rows.some((row) => typeof cell(row) === "number") ? "number" : ""));
  const shown = (value) => (value?.props || Array.isArray(value) ? value : format(value));
  return html`
    <div class="scroll" tabindex="0"><table>
      <thead><tr>${columns.map(([title], i) => html`<th class=${aligned[i]} scope="col">${title}</th>`)}</tr></thead>
      <tbody>
        ${rows.map((row) => html`<tr>${columns.map(([, cell], i) => html`<td class=${aligned[i]}>${shown(cell(row))}</td>`)}</tr>`)}
      </tbody>
    </table></div>`;
}

/** A list that the API pages. `children` draws the rows so far. */
export function Paged({ load, keys = [], everySeconds, children }) {
  const [pages, setPages] = useState(1);
  const loaded = useLoad(async () => {
    let { items, next } = await load("");
    for (let page = 1; page < pages && next; page++) {
      const more = await load(`cursor=${next}`);
      [items, next] = [[...items, ...more.items], more.next];
    }
    return { items, next };
  }, [...keys, pages], everySeconds);
  return html`<${Loaded} from=${loaded}>${({ items, next }) => [
    children(items, loaded.reload),
    next && html`<p><button onClick=${() => setPages(pages + 1)}>Show more</button></p>`,
  ]}<//>`;
}

/** A labelled input, or with `options` a select. An option is a value, or a value and its text. */
export function Field({ label, hint, options, onValue, ...rest }) {
  const id = useId();
  const shared = { id, "aria-describedby": hint && `${id}-hint`, onInput: (event) => onValue?.(event.target.value, event), ...rest };
  const option = (entry) => {
    const [value, text] = Array.isArray(entry) ? entry : [entry, entry];
    return html`<option value=${value}>${text}</option>`;
  };
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${options ? html`<select ...${shared}>${options.map(option)}</select>` : html`<input ...${shared} />`}
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>`;
}

export function Bars({ entries, text = format }) {
  const most = Math.max(...entries.map(([, value]) => Math.abs(value))) || 1;
  return html`<div class="bars">${entries.map(([name, value]) => html`
    <span>${name}</span>
    <i class=${value < 0 ? "negative" : ""} style=${{ width: `${(100 * Math.abs(value)) / most}%` }}></i>
    <small class="number">${text(value)}</small>`)}</div>`;
}

/** Each entry is a name, a value and lines of small print. */
export const Stats = ({ entries }) => html`
  <dl class="stats">${entries.map(([name, value, ...notes]) => html`
    <div><dt>${name}</dt><dd><b>${value}</b>${notes.filter(Boolean).map((note) => html`<small>${note}</small>`)}</dd></div>`)}
  </dl>`;
