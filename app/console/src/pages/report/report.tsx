// A version's report.

import { useState } from "preact/hooks";
import type { Schemas, Version } from "../../api/types";
import { datum, figure, percent, quoted } from "../../text/format";
import { metric } from "../../text/metrics";
import { Plot, type Series } from "../../ui/chart";
import { BareSelect, plainOptions } from "../../ui/controls";
import { Bars, Card, Facts, Some, Stats } from "../../ui/layout";
import { Table } from "../../ui/tables";
import { Remedies } from "../model/remedies";
import { BreakdownCards } from "./breakdown";
import { VersionFigures } from "./figures";
import { describeParams, Learned } from "./learned";
import { Mistakes } from "./mistakes";

function Effect({ version: { partial_dependence: curves, inputs } }: { version: Version }) {
  const names = [...new Set(curves.map(({ column }) => column))];
  const [column, setColumn] = useState(names[0] ?? "");
  const shown = curves.filter((curve) => curve.column === column);
  const type = inputs.find(({ name }) => name === column)?.type;
  const across = (value: unknown) => (type === "datetime" ? datum(value).slice(0, 10) : value);
  const series = shown.map(
    ({ label, points }): Series => ({
      name: label === null ? undefined : datum(label),
      points: points.map((x) => [across(x.value), x.prediction]),
    }),
  );
  const label = shown[0]?.label ?? null;
  const y =
    label === null ? "Prediction" : shown.length > 1 ? "Probability" : `Probability of ${quoted(label)}`;
  return (
    <Card
      title="A column's effect"
      note="The mean prediction, with this column set to each value."
      actions={
        <BareSelect aria-label="Column" options={plainOptions(names)} value={column} onValue={setColumn} />
      }
    >
      <Plot
        x={column}
        y={y}
        series={series}
        percent={label !== null}
        kind={type === "number" ? "line" : type === "datetime" ? "steps" : "bars"}
      />
    </Card>
  );
}

const Intervals = ({ level, coverage, mean_width: width }: Schemas["IntervalCheck"]) => (
  <Card
    title="Prediction intervals"
    note={`Those that should hold ${Math.round(100 * level)}% of the actual values, on test rows.`}
  >
    <Stats
      entries={[
        { label: "They held", value: percent(coverage) },
        { label: "Mean width", value: figure(width) },
      ]}
    />
  </Card>
);

function Trials({ metric: name, trials }: Schemas["Leaderboard"]) {
  const { label, show } = metric(name);
  return (
    <Card title="Search" note="The trials, with their figures on validation rows.">
      <Some of={trials} first={8}>
        {(rows) => (
          <Table
            dense
            label="Search"
            rows={rows}
            columns={[
              ["Params", (x) => describeParams(x.params)],
              [label, (x) => (x.error ? "failed" : show(x.validation?.[name])), "number"],
            ]}
          />
        )}
      </Some>
    </Card>
  );
}

function describe(value: unknown): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return Number.isInteger(value) ? datum(value) : figure(value);
  if (Array.isArray(value)) return value.map(describe).join("; ");
  if (!value || typeof value !== "object") return String(value ?? "");
  // In an augmentation or a blend, a zero is off.
  return Object.entries(value)
    .flatMap(([name, x]) => (x && describe(x) ? [`${name} ${describe(x)}`] : []))
    .join(", ");
}

function Params({ version: { params, unused_params: unused } }: { version: Version }) {
  const used = Object.entries(params).filter(([name]) => !unused.includes(name));
  return (
    <Card title="Params" note="With those that were chosen for it. Those that had no effect are left out.">
      <Facts entries={used.map(([name, value]) => [name, describe(value)])} />
    </Card>
  );
}

export function Report({ version }: { version: Version }) {
  const { importances, partial_dependence: effects, prediction_intervals: intervals, search } = version;
  return (
    <>
      <Remedies version={version} />
      <VersionFigures version={version} />
      <div class="grid">
        {importances.length > 1 && (
          <Card title="The columns that matter" note="Each one's share of the loss that shuffling it adds.">
            <Bars entries={importances.map((x) => [x.column, x.share])} show={percent} />
          </Card>
        )}
        {effects.length > 0 && <Effect version={version} />}
        <Learned version={version} />
        <BreakdownCards breakdown={version.evaluation} version={version} />
        {intervals && <Intervals {...intervals} />}
        {search && <Trials {...search} />}
        <Mistakes version={version} />
        <Params version={version} />
      </div>
    </>
  );
}
