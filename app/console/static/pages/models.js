import { api } from "../api.js";
import { Badge, Card, Empty, Loaded, Paged, Problem, Table, html, percent, useAction, useLoad, when, words } from "../ui.js";
import { Upload } from "./datasets.js";
import { Diagnosis } from "./diagnosis.js";
import { Drift } from "./drift.js";
import { Recommendations } from "./recommendations.js";
import { Report, heldOut, mainMetrics } from "./report.js";
import { TryIt } from "./try-it.js";

export const Models = () => html`
  <div class="row"><h1>Models</h1><a class="button primary" href="#/datasets">New model</a></div>
  <${Paged} load=${(cursor) => api(`models?${cursor}`)}>${(items) => !items.length
    ? html`
      <${Empty} title="No models yet">
        <p class="muted">Start with a table of your own, or run <code>fitserve demo</code> for some examples.</p>
      <//>
      <${Upload} />`
    : html`<${Card}><${Table} rows=${items} columns=${[
        ["Name", (x) => html`<a href="#/models/${x.name}">${x.name}</a>`],
        ["Task", (x) => x.task],
        ["Live", (x) => x.versions.length ? `version ${x.aliases.live}` : "no version yet"],
        ["Versions", (x) => x.versions.length],
        ["Created", (x) => when(x.created_at)],
      ]} /><//>`}
  <//>`;

function Versions({ model, onMoved }) {
  const { run, busy, error } = useAction();
  const move = (path, method, body) => run(async () => {
    const call = (force) => api(`models/${model.name}/aliases/live${path}`, { method, body: { ...body, force } });
    await call(false).catch((refusal) => {
      if (refusal.message.includes("would break") && confirm(`${refusal.message.split(" Send ")[0]} Move it anyway?`)) return call(true);
      throw refusal;
    });
    onMoved();
  });
  const canary = model.canaries.live;
  return html`
    <${Card}>
      <div class="row"><h2>Versions</h2><button disabled=${busy || model.versions.length < 2} onClick=${move("/rollback", "POST")}>Roll back</button></div>
      <${Problem} error=${error} />
      <${Paged} load=${(cursor) => api(`models/${model.name}/versions?limit=10&${cursor}`)} keys=${[model]}>${(items) => html`
        <${Table} rows=${items} columns=${[
          ["Version", (x) => html`<span class="row">
            <a href="#/models/${model.name}/${x.version}">Version ${x.version}</a>
            ${x.aliases.map((alias) => html`<${Badge}>${alias}<//>`)}
            ${canary?.version === x.version && html`<${Badge}>${`canary ${percent(canary.share)}`}<//>`}</span>`],
          ["Family", (x) => x.family],
          ...mainMetrics(items[0]).slice(0, 4).map((name) => [words(name), (x) => x.metrics[heldOut(x)][name]]),
          ["Trained", (x) => when(x.created_at)],
          ["", (x) => x.aliases.includes("live") ? "" : html`
            <button disabled=${busy} aria-label="Promote version ${x.version}" onClick=${move("", "PUT", { version: x.version })}>Promote</button>`],
        ]} />`}
      <//>
    <//>`;
}

function tabsOf(version) {
  const { rmse, accuracy } = version.metrics.train;
  return {
    report: ["Report", Report],
    ...((rmse ?? accuracy) !== undefined && { diagnosis: ["Diagnosis", Diagnosis] }),
    ...(version.feedback && { lists: ["Recommendations", Recommendations] }),
    try: ["Try it", TryIt],
    ...(!version.feedback && { drift: ["Drift", Drift] }),
  };
}

function Version({ model, number, tab }) {
  const loaded = useLoad(() => api(`models/${model.name}/versions/${number}`), [number]);
  return html`<${Loaded} from=${loaded}>${(version) => {
    const tabs = tabsOf(version);
    const [, Tab] = Object.hasOwn(tabs, tab) ? tabs[tab] : tabs.report;
    return html`
      <div class="row">
        <h2>Version ${version.version} · ${version.family}</h2>
        <nav class="tabs" aria-label="Views">${Object.entries(tabs).map(([name, [title]]) => html`
          <a href="#/models/${model.name}/${number}/${name}" aria-current=${name === tab ? "page" : null}>${title}</a>`)}
        </nav>
      </div>
      <${Tab} key=${number} version=${version} />`;
  }}<//>`;
}

export function Model({ id, rest: [number, tab = "report"] }) {
  const loaded = useLoad(() => api(`models/${id}`), [id]);
  return html`<${Loaded} from=${loaded}>${(model) => !model.versions.length ? html`
    <div><h1>${model.name}</h1><small>${words(model.task)}</small></div>
    <${Empty} title="No version yet">
      <p class="muted">It serves lists from its catalog and takes feedback. To train it on that feedback,
        send <code>POST /v1/collaborative/${model.name}/train</code>.</p>
    <//>` : html`
    <div><h1>${model.name}</h1><small>${words(model.task)} · version ${model.aliases.live} is live</small></div>
    <${Versions} model=${model} onMoved=${loaded.reload} />
    <${Version} model=${model} number=${number ?? model.aliases.live} tab=${tab} />`}<//>`;
}
