// Views of what a family learned. Each shows where the report has its data.

import { api } from "../api.js";
import { Plot } from "../chart.js";
import { Bars, Card, Field, Loaded, Table, format, html, percent, useLoad, useState } from "../ui.js";

const [WIDTH, HEIGHT, GAP] = [132, 44, 34];
const clipped = (text) => (text.length > 20 ? `${text.slice(0, 19)}…` : text);

function Tree({ nodes, depth: deepest }) {
  const [levels, setLevels] = useState(Math.min(3, deepest));
  const shapes = [];
  let leaves = 0;

  function draw(node, level) {
    const y = level * (HEIGHT + GAP) + 1;
    const children = "left" in node && level < levels ? [draw(nodes[node.left], level + 1), draw(nodes[node.right], level + 1)] : [];
    const x = children.length ? (children[0] + children[1]) / 2 : (leaves++ + 0.5) * (WIDTH + 6);
    const test = "right_if_in" in node ? `is ${node.right_if_in.join(", ")}` : `≥ ${format(node.right_from)}`;
    const title = children.length ? `${node.feature} ${test}` : typeof node.prediction === "number" ? format(node.prediction) : String(node.prediction);
    shapes.push(html`
      ${children.map((to, side) => html`
        <path d="M${x} ${y + HEIGHT} v${GAP / 2} H${to} v${GAP / 2}" />
        <text class="muted" x=${to + (side ? 14 : -12)} y=${y + HEIGHT + GAP - 5}>${side ? "yes" : "no"}</text>`)}
      <g>
        <title>${title}</title>
        <rect class=${children.length ? "" : "leaf"} x=${x - WIDTH / 2} y=${y} width=${WIDTH} height=${HEIGHT} rx="7" />
        <text x=${x} y=${y + 18}>${clipped(title)}</text>
        <text class="muted" x=${x} y=${y + 34}>${format(node.rows)} rows${children.length ? `, gain ${Number(node.gain.toPrecision(2))}` : ""}</text>
      </g>`);
    return x;
  }

  draw(nodes[0], 0);
  return html`
    <${Card} title="The tree">
      <${Field} label="Levels shown: ${levels} of ${deepest}" type="range" min="0" max=${Math.min(deepest, 8)} value=${levels} onValue=${(x) => setLevels(+x)} />
      <div class="scroll" tabindex="0">
        <svg class="tree" role="img" aria-label="The decision tree" width=${leaves * (WIDTH + 6)} height=${levels * (HEIGHT + GAP) + HEIGHT + 2}>${shapes}</svg>
      </div>
    <//>`;
}

function Clusters({ clusters, cost_by_k: costs }) {
  const series = clusters.map(({ points }, i) => ({ name: `Cluster ${i}`, points }));
  return html`
    <div class="grid">
      <${Card} title="Clusters" note="A sample of rows on their first two principal components.">
        <${Plot} dots x="First component" y="Second component" series=${series} />
      <//>
      ${costs && html`
        <${Card} title="Elbow" note="More clusters stop paying where the curve bends.">
          <${Plot} x="k" y="Cost" series=${[{ points: costs.map(({ k, cost }) => [k, cost]) }]} />
        <//>`}
    </div>
    <${Card} title="Centres"><${Table} rows=${clusters} columns=${[
      ["Cluster", (x) => String(clusters.indexOf(x))],
      ["Rows", (x) => x.rows],
      ...Object.keys(clusters[0].centre).slice(0, 30).map((name) => [name, (x) => x.centre[name]]),
    ]} /><//>`;
}

function WrongImages({ version }) {
  const wrong = version.evaluation.worst_rows.filter((x) => String(x.actual) !== String(x.predicted));
  const picture = async ({ row }) => (await api(`datasets/${version.dataset}/rows?limit=1&cursor=${row}`)).items[0][version.inputs[0].name];
  return html`
    <${Card} title="Misclassified images" note=${wrong.length ? "The most confident mistakes on the validation rows." : "Every validation image was right."}>
      <${Loaded} from=${useLoad(() => Promise.all(wrong.map(picture)))}>${(pictures) => html`
        <div class="pictures">${wrong.map(({ actual, predicted }, i) => html`
          <figure>
            <img src="data:image/png;base64,${pictures[i]}" alt=${format(actual)} />
            <figcaption>${format(actual)}<br /><span class="bad">as ${format(predicted)}</span></figcaption>
          </figure>`)}
        </div>`}
      <//>
    <//>`;
}

export function learnedCards(version) {
  const { details } = version;
  const trials = version.search?.trials.map((x) => ({ ...x, validation_loss: x.validation?.[version.search.metric] })) ?? details.leaderboard;
  return [
    details.nodes && html`<${Tree} ...${details} />`,
    details.clusters && html`<${Clusters} ...${details} />`,
    version.inputs[0].type === "image" && version.dataset && html`<${WrongImages} version=${version} />`,
    details.coefficients && html`
      <${Card} title="Coefficients" note="In the columns' own units. The intercept is ${format(details.intercept)}.">
        <${Bars} entries=${Object.entries(details.coefficients).filter(([, weight]) => weight).slice(0, 12)} />
      <//>`,
    details.explained_variance_ratio && html`
      <${Card} title="Explained variance">
        <${Bars} entries=${details.explained_variance_ratio.slice(0, 12).map((share, i) => [`Component ${i + 1}`, share])} text=${percent} />
      <//>`,
    trials && html`
      <${Card} title="Leaderboard"><${Table} rows=${trials.slice(0, 10)} columns=${[
        ["Family", (x) => x.family ?? version.family],
        ["Params", (x) => Object.entries(x.params).map(([name, value]) => `${name} ${format(value)}`).join(", ")],
        ["Validation", (x) => x.validation_loss],
      ]} /><//>`,
  ];
}
