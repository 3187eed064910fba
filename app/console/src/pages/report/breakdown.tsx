// Cards on some held-out rows: of a version's report, or of an evaluation.

import { useState } from "preact/hooks";
import type { Breakdown, Schemas, Version } from "../../api/types";
import { count, datum, figure, percent, quoted } from "../../text/format";
import { Plot, type Series } from "../../ui/chart";
import { Field } from "../../ui/controls";
import { Bars, Card, Scroll, Some, Stats } from "../../ui/layout";
import { Table } from "../../ui/tables";

const MOST_MATRIX_CLASSES = 12;
const DIAGONAL: Series = {
  name: "Ideal",
  guide: true,
  points: [
    [0, 0],
    [1, 1],
  ],
};
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

const Matrix = ({ classes, counts }: { classes: unknown[]; counts: number[][] }) => (
  <Scroll label="Confusion matrix">
    <table class="matrix">
      <thead>
        <tr>
          <td rowSpan={2} />
          <th scope="colgroup" colSpan={classes.length}>
            Predicted
          </th>
        </tr>
        <tr>
          {classes.map((label) => (
            <th scope="col">{datum(label)}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {counts.map((row, i) => (
          <tr>
            <th scope="row">Actually {datum(classes[i])}</th>
            {row.map((rows) => (
              <td style={{ "--share": rows / (sum(row) || 1) }}>{count(rows)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </Scroll>
);

function Confusion({ classes, counts }: Schemas["ConfusionMatrix"]) {
  if (classes.length <= MOST_MATRIX_CLASSES) {
    return (
      <Card title="Confusion matrix" wide={classes.length > 4}>
        <Matrix classes={classes} counts={counts} />
      </Card>
    );
  }
  const mistakes = counts.flatMap((row, i) =>
    row.flatMap((rows, j): [string, number][] =>
      rows && i !== j ? [[`${datum(classes[i])} taken for ${datum(classes[j])}`, rows]] : [],
    ),
  );
  return (
    <Card
      title="Classes that it confuses"
      note={mistakes.length ? "The commonest mistakes first." : "It made no mistake."}
    >
      <Bars entries={mistakes.sort((a, b) => b[1] - a[1])} show={count} />
    </Card>
  );
}

/** The curve is thinned, so the version's own point comes from its confusion matrix. */
function Threshold({
  version: { threshold, positive, task },
  curve,
  matrix,
}: {
  version: Version;
  curve: Schemas["ThresholdPoint"][];
  matrix: Schemas["ConfusionMatrix"];
}) {
  const isAnomaly = task === "anomaly";
  const yes = isAnomaly ? 1 : matrix.classes.indexOf(positive ?? "");
  const at = (actual: number, predicted: number) => matrix.counts[actual]?.[predicted] ?? 0;
  const current = {
    threshold: threshold ?? 0.5,
    tp: at(yes, yes),
    fp: at(1 - yes, yes),
    fn: at(yes, 1 - yes),
    tn: at(1 - yes, 1 - yes),
  };
  const points = [...curve.filter((x) => x.threshold !== current.threshold), current].sort(
    (a, b) => a.threshold - b.threshold,
  );
  const [place, setPlace] = useState(points.indexOf(current));
  const point = points[place] ?? current;
  const { tp, fp, fn, tn } = point;
  const labels = isAnomaly ? ["usual", "unusual"] : [matrix.classes[1 - yes], positive];
  const label = `${isAnomaly ? "Unusual from a score" : `${quoted(positive)} from a probability`} of ${figure(point.threshold)}${point === current ? ", as this version has it" : ""}`;
  return (
    <Card title="Threshold" note="Slide to see what another would do. Each row counts once here.">
      <Field label={label}>
        {(props) => (
          <input
            {...props}
            type="range"
            min={0}
            max={points.length - 1}
            value={place}
            aria-valuetext={figure(point.threshold)}
            onInput={(x) => setPlace(x.currentTarget.valueAsNumber)}
          />
        )}
      </Field>
      <Matrix
        classes={labels}
        counts={[
          [tn, fp],
          [fn, tp],
        ]}
      />
      <Stats
        entries={[
          { label: "Precision", value: percent(tp + fp ? tp / (tp + fp) : null) },
          { label: "Recall", value: percent(tp / (tp + fn)) },
        ]}
      />
    </Card>
  );
}

const PerClass = ({ classes }: { classes: Schemas["ClassFigures"][] }) => (
  <Card title="Each class" note="Those that it finds least often come first.">
    <Some of={classes.toSorted((a, b) => (a.recall ?? 2) - (b.recall ?? 2))} first={10}>
      {(rows) => (
        <Table
          dense
          label="Each class"
          rows={rows}
          columns={[
            ["Class", (x) => datum(x.class)],
            ["Rows", (x) => count(x.rows), "number"],
            ["Precision", (x) => percent(x.precision), "number"],
            ["Recall", (x) => percent(x.recall), "number"],
          ]}
        />
      )}
    </Some>
  </Card>
);

const sliceOf = (x: Schemas["ErrorSlice"]) =>
  `${x.column} ${"from" in x ? `from ${datum(x.from)} to ${datum(x.to)}` : `is ${x.value ?? "missing"}`}`;

export function BreakdownCards({ breakdown, version }: { breakdown: Breakdown; version?: Version }) {
  const {
    confusion_matrix: matrix,
    per_class: classes = [],
    curve = [],
    calibration,
    residuals,
    error_slices: slices = [],
    actions,
  } = breakdown;
  return (
    <>
      {matrix &&
        (version && curve.length > 0 ? (
          <Threshold version={version} curve={curve} matrix={matrix} />
        ) : (
          <Confusion {...matrix} />
        ))}
      {classes.length > 0 && curve.length === 0 && <PerClass classes={classes} />}
      {curve.length > 0 && (
        <Card title="Precision and recall" note="One point for each threshold.">
          <Plot x="Recall" y="Precision" series={[{ points: curve.map((x) => [x.recall, x.precision]) }]} />
        </Card>
      )}
      {calibration && (
        <Card title="Calibration" note="Whether a probability means what it says.">
          <Plot
            x="Predicted probability"
            y="Share that came true"
            series={[
              { name: "This version", points: calibration.map((x) => [x.predicted, x.observed]) },
              DIAGONAL,
            ]}
          />
        </Card>
      )}
      {residuals && (
        <Card title="Residuals" note="A pattern here is something that the model misses.">
          <Plot
            kind="dots"
            x="Predicted"
            y="Actual − predicted"
            series={[{ points: residuals.points.map((x) => [x.predicted, x.residual]) }]}
          />
        </Card>
      )}
      {slices.length > 0 && (
        <Card title="Where errors gather" note="On the validation rows.">
          <Table
            dense
            label="Where errors gather"
            rows={slices}
            columns={[
              ["Rows where", sliceOf],
              ["Of rows", (x) => percent(x.share_of_rows), "number"],
              ["Of errors", (x) => percent(x.share_of_errors), "number"],
            ]}
          />
        </Card>
      )}
      {actions && (
        <Card title="Actions" note="How often each was logged, and how often this version chooses it.">
          <Table
            dense
            label="Actions"
            rows={actions}
            columns={[
              ["Action", (x) => datum(x.action)],
              ["Logged", (x) => count(x.logged), "number"],
              ["Chosen", (x) => count(x.chosen), "number"],
            ]}
          />
        </Card>
      )}
    </>
  );
}
