// What any version's report shows. `learned.js` adds what is particular to a family.

import { Plot } from "../chart.js";
import { Bars, Card, Field, Stats, Table, format, html, percent, useState, words } from "../ui.js";
import { learnedCards } from "./learned.js";

export const heldOut = ({ metrics }) => ["test", "validation", "train"].find((part) => Object.keys(metrics[part]).length);
export const mainMetrics = (report) => Object.keys(report.metrics[heldOut(report)]).filter((name) => name !== "mse");

export function Figures({ report }) {
  const part = heldOut(report);
  const entries = mainMetrics(report).map((name) => {
    const [interval, naive] = [report.intervals?.[name], report.baseline[part][name] ?? null];
    return [words(name), format(report.metrics[part][name]), interval?.map(format).join(" to "), naive !== null && `baseline ${format(naive)}`];
  });
  return html`
    <${Card} title="On the ${part === "train" ? "training" : part} rows" note=${report.metrics_describe}>
      <${Stats} entries=${entries} />
      ${report.split && html`<p>${report.split.description}</p>`}
      ${report.warnings.filter((text) => text !== report.not_promoted).map((text) => html`<p class="notice warn">${text}</p>`)}
    <//>`;
}

function Matrix({ classes, counts }) {
  const share = (row, count) => count / (row.reduce((a, b) => a + b) || 1);
  return html`
    <div class="scroll" tabindex="0"><table class="matrix">
      <thead><tr><th></th>${classes.map((label) => html`<th scope="col">Predicted ${String(label)}</th>`)}</tr></thead>
      <tbody>${counts.map((row, i) => html`
        <tr><th scope="row">Actually ${String(classes[i])}</th>${row.map((count) => html`<td style=${{ "--share": share(row, count) }}>${format(count)}</td>`)}</tr>`)}
      </tbody>
    </table></div>`;
}

function Threshold({ version: { evaluation, threshold, positive, classes } }) {
  const points = evaluation.curve.toReversed();
  const [at, setAt] = useState(null);
  const first = points.findIndex((point) => point.threshold >= threshold);
  const place = at ?? (first < 0 ? points.length - 1 : first);
  const { tp, fp, fn, tn, precision, recall, threshold: level } = points[place];
  const labels = classes ? [classes.find((label) => label !== positive), positive] : ["normal", "anomaly"];
  return html`
    <${Card} title="Threshold" note="The version uses ${format(threshold)}. Slide to see what another would do.">
      <${Field} label="Positive from ${format(level)}" type="range" min="0" max=${points.length - 1} value=${place} onValue=${(value) => setAt(+value)} />
      <${Matrix} classes=${labels} counts=${[[tn, fp], [fn, tp]]} />
      <${Stats} entries=${[["Precision", percent(precision)], ["Recall", percent(recall)]]} />
    <//>`;
}

function Dependence({ curves }) {
  const [column, setColumn] = useState(curves[0].column);
  const shown = curves.filter((curve) => curve.column === column);
  const series = shown.map(({ label, points }) => ({ name: String(label), points: points.map((x) => [x.value, x.prediction]) }));
  const isOfNumber = typeof shown[0].points[0].value === "number";
  const y = shown[0].label === null ? "Prediction" : shown.length > 1 ? "Probability" : `Probability of ${shown[0].label}`;
  return html`
    <${Card} title="How the prediction moves" note="The mean for some training rows, with one column set to each value.">
      <${Field} label="With the column" value=${column} options=${[...new Set(curves.map((curve) => curve.column))]} onValue=${setColumn} />
      <${Plot} x=${column} y=${y} series=${series} labels=${!isOfNumber} />
    <//>`;
}

const sliceOf = (x) => `${x.column} ${"from" in x ? `from ${format(x.from)} to ${format(x.to)}` : `is ${x.value ?? "missing"}`}`;
const DIAGONAL = { name: "Ideal", guide: true, points: [[0, 0], [1, 1]] };

export function Report({ version }) {
  const { confusion_matrix: matrix, curve, calibration, residuals, error_slices: slices, baselines } = version.evaluation;
  const plot = (title, note, props) => html`<${Card} title=${title} note=${note}><${Plot} ...${props} /><//>`;
  return html`
    <${Figures} report=${version} />
    ${learnedCards(version)}
    <div class="grid">
      ${version.importances.length > 0 && html`
        <${Card} title="Importances" note="Each column's share of the loss that shuffling it adds.">
          <${Bars} entries=${version.importances.slice(0, 10).map((x) => [x.column, x.share])} text=${percent} />
        <//>`}
      ${version.partial_dependence.length > 0 && html`<${Dependence} key=${version.version} curves=${version.partial_dependence} />`}
      ${curve?.length > 0
        ? html`<${Threshold} version=${version} />`
        : matrix && matrix.classes.length <= 30 && html`<${Card} title="Confusion matrix"><${Matrix} ...${matrix} /><//>`}
      ${curve?.length > 0 && plot("Precision and recall", "One point for each threshold.", {
        x: "Recall", y: "Precision", series: [{ points: curve.map((x) => [x.recall, x.precision]) }],
      })}
      ${calibration && plot("Calibration", "Whether a probability means what it says.", {
        x: "Predicted", y: "Observed", series: [{ name: "This version", points: calibration.map((x) => [x.predicted, x.observed]) }, DIAGONAL],
      })}
      ${residuals && plot("Residuals", "A pattern here is something that the model misses.", {
        x: "Predicted", y: "Actual − predicted", dots: true, series: [{ points: residuals.points.map((x) => [x.predicted, x.residual]) }],
      })}
      ${slices && html`
        <${Card} title="Where errors gather" note=${slices.length ? "On the validation rows." : "No category or range stands out."}>
          ${slices.length > 0 && html`<${Table} rows=${slices} columns=${[
            ["Slice", sliceOf], ["Of rows", (x) => percent(x.share_of_rows)], ["Of errors", (x) => percent(x.share_of_errors)],
          ]} />`}
        <//>`}
      ${baselines && html`
        <${Card} title="Lists beside the baselines" note=${words(version.objective)}>
          <${Bars} entries=${[["This version", version.metrics[heldOut(version)]], ...Object.entries(baselines)].map(([name, own]) => [words(name), own[version.objective] ?? 0])} />
        <//>`}
      <${Card} title="Params" note="With those that were chosen on validation.">
        <${Table} rows=${Object.entries(version.params).filter(([, value]) => value !== null && value.length !== 0)}
          columns=${[["Name", ([name]) => name], ["Value", ([, value]) => format(value).slice(0, 200)]]} />
      <//>
    </div>`;
}
