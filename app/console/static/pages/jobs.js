import { api, followJob } from "../api.js";
import { Plot } from "../chart.js";
import { Badge, Card, Empty, Loaded, Paged, Problem, Table, html, percent, useAction, useEffect, useLoad, useState, when, words } from "../ui.js";
import { Figures } from "./report.js";

export const isActive = (job) => ["queued", "running"].includes(job?.state);

export const Jobs = () => html`
  <h1>Jobs</h1>
  <${Paged} load=${(cursor) => api(`jobs?${cursor}`)} everySeconds=${2}>${(items) => !items.length
    ? html`<${Empty} title="No jobs yet"><p class="muted">Training and other long work shows here.</p><//>`
    : html`<${Card}><${Table} rows=${items} columns=${[
        ["Job", (x) => html`<a href="#/jobs/${x.id}">${words(x.kind)} ${x.model}</a>`],
        ["Family", (x) => x.family],
        ["State", (x) => html`<span><${Badge}>${x.state}<//> ${x.state === "running" && percent(x.progress)}</span>`],
        ["Submitted", (x) => when(x.created_at)],
      ]} /><//>`}
  <//>`;

/** The losses of the latest run of steps. A fit starts anew for each setting that it tries. */
function useLosses(id) {
  const [steps, setSteps] = useState([]);
  useEffect(() => {
    const stop = new AbortController();
    const add = (events) => setSteps((before) => {
      let kept = [...before];
      for (const event of events.filter(({ step }) => step !== null)) {
        if (event.step <= kept.at(-1)?.step) kept = [];
        kept.push(event);
      }
      return kept.length > 1000 ? kept.filter((_, i) => i % 2 === 0) : kept;
    });
    // The page polls the job too, and shows any failure there.
    followJob(id, add, stop.signal).catch(() => {});
    return () => stop.abort();
  }, [id]);
  const names = Object.keys(steps.at(-1)?.losses ?? {});
  return names.map((name) => ({ name: words(name), points: steps.map(({ step, losses }) => [step, losses[name]]) }));
}

export function Job({ id }) {
  const [active, setActive] = useState(true);
  const loaded = useLoad(() => api(`jobs/${id}`), [id], active ? 0.4 : 0);
  const series = useLosses(id);
  const { run, busy, error } = useAction();
  useEffect(() => loaded.data && setActive(isActive(loaded.data)), [loaded.data]);
  return html`<${Loaded} from=${loaded}>${(job) => html`
    <div class="row">
      <h1>${words(job.kind)} ${job.model}</h1>
      <${Badge}>${job.state}<//>
      ${isActive(job) && html`<button disabled=${busy} onClick=${run(() => api(`jobs/${id}/cancel`, { method: "POST" }))}>Cancel</button>`}
      ${job.state === "succeeded" && html`
        <a class="button primary" href="#/models/${job.model}/${job.version}/${job.kind === "diagnose" ? "diagnosis" : "report"}">Open version ${job.version}</a>`}
    </div>
    <${Problem} error=${error ?? job.error} />
    ${job.result?.not_promoted && html`<p class="notice warn">${job.result.not_promoted}</p>`}
    ${isActive(job) && html`
      <${Card} title=${job.stage ? words(job.stage) : "Waiting for a worker"}><progress aria-label="Progress" value=${job.progress} /><//>`}
    ${job.kind === "train" && job.result && html`<${Figures} report=${job.result} />`}
    ${series.length > 0 && html`<${Card} title="Loss"><${Plot} series=${series} x="Step" y=${series.length > 1 ? "Loss" : series[0].name} /><//>`}
    ${job.kind !== "train" && job.result && html`<${Card} title="Result"><pre tabindex="0">${JSON.stringify(job.result, null, 2)}</pre><//>`}
  `}<//>`;
}
