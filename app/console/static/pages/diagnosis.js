import { api } from "../api.js";
import { Plot } from "../chart.js";
import { Badge, Card, Empty, Loaded, Problem, go, html, useAction, useEffect, useLoad, useState, words } from "../ui.js";
import { isActive } from "./jobs.js";

function Curve({ title, x, points, result, labels }) {
  const line = (name, pick) => ({ name, points: points.map((point) => [point.value, pick(point)]) });
  const series = [
    line("Training", (point) => point.train),
    line("Validation", (point) => point.validation),
    { ...line("Baseline", () => result.baseline_error), guide: true },
  ];
  return html`<${Card} title=${title}><${Plot} x=${x} y=${words(result.error)} labels=${labels} series=${series} /><//>`;
}

function Verdict({ result }) {
  const { run, busy, error } = useAction();
  const take = ({ url, request }) => run(async () => go(`jobs/${(await api(url.replace("/v1/", ""), { body: request })).id}`));
  const curves = [result.validation_curve, ...result.other_curves].filter(Boolean);
  return html`
    <${Card}>
      <div class="row"><h2>Verdict <${Badge}>${result.verdict}<//></h2></div>
      <p>${result.summary}</p>
      <small>Baseline: ${result.baseline_source.replaceAll("`", "")}</small>
    <//>
    <${Card} title="What to try next">
      ${result.suggestions.map((step) => html`
        <div class="row">
          <p class="grow">${step.text.split("`").map((part, i) => (i % 2 ? html`<code>${part}</code>` : part))}</p>
          ${step.request && html`<button disabled=${busy} onClick=${take(step)}>Train this</button>`}
        </div>`)}
      <${Problem} error=${error} />
    <//>
    <div class="grid">
      <${Curve} title="Learning curve" x="Training rows" points=${result.learning_curve} result=${result} />
      ${curves.map(({ param, points }) => html`<${Curve} title="Validation curve" labels x=${param} points=${points} result=${result} />`)}
    </div>`;
}

export function Diagnosis({ version: { model, version } }) {
  const [active, setActive] = useState(false);
  const latest = async () => (await api(`jobs?model=${model}&version=${version}&kind=diagnose&limit=1`)).items[0] ?? null;
  const loaded = useLoad(latest, [version], active ? 0.5 : 0);
  const { run, busy, error } = useAction();
  const start = run(async () => {
    await api(`models/${model}/diagnose`, { body: { version } });
    loaded.reload();
  });
  useEffect(() => setActive(isActive(loaded.data)), [loaded.data]);
  return html`<${Loaded} from=${loaded}>${(job) => {
    if (job?.result) return html`<${Verdict} result=${job.result} />`;
    if (isActive(job)) return html`<${Card} title="Trying other sizes and settings"><progress aria-label="Progress" value=${job.progress} /><//>`;
    return html`
      <${Empty} title="Is it too simple, or is it learning noise?">
        <p class="muted">A diagnosis refits this version in several ways, and says what to try next.</p>
        <${Problem} error=${error ?? job?.error} />
        <button class="primary" disabled=${busy} onClick=${start}>Diagnose</button>
      <//>`;
  }}<//>`;
}
