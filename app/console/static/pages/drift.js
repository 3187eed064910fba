import { api } from "../api.js";
import { Plot } from "../chart.js";
import { Badge, Card, Empty, Loaded, Table, format, html, useLoad } from "../ui.js";

function Shares({ column, bins, training, served }) {
  const line = (name, shares) => ({ name, points: bins.map((bin, i) => [bin, shares[i]]) });
  return html`<${Card} title=${column}><${Plot} labels x="Bin" y="Share of rows" series=${[line("Training", training), line("Served", served)]} /><//>`;
}

export function Drift({ version: { model, version } }) {
  const loaded = useLoad(() => api(`models/${model}/drift?version=${version}`), [version], 10);
  return html`<${Loaded} from=${loaded}>${({ rows, features, predictions }) => !rows
    ? html`<${Empty} title="Nothing to compare yet"><p class="muted">Once this version serves rows, their numbers, categories and predictions are set beside those of training here.</p><//>`
    : html`
      <${Card} title="Served rows beside the training rows" note="${format(rows)} rows in the last 24 hours.">
        <${Table} rows=${[...predictions ? [{ ...predictions, column: `Output: ${predictions.column}` }] : [], ...features]} columns=${[
          ["Column", (x) => x.column],
          ["Drift", (x) => html`<${Badge}>${x.level ?? "too few rows"}<//>`],
          ["Distance", (x) => x.distance],
          ["PSI", (x) => x.psi],
        ]} />
      <//>
      <div class="grid">${[predictions ?? [], features.slice(0, 2)].flat().map((feature) => html`<${Shares} ...${feature} />`)}</div>`}
  <//>`;
}
