// What is particular to a family: its coefficients, clusters, components or members.

import { useState } from "preact/hooks";
import type { Schemas, Values, Version } from "../../api/types";
import { count, datum, figure, percent, quoted, words } from "../../text/format";
import { metric } from "../../text/metrics";
import { Plot } from "../../ui/chart";
import { BareSelect } from "../../ui/controls";
import { Bars, Card, Some } from "../../ui/layout";
import { Table, type TableColumn } from "../../ui/tables";
import { TreeCard } from "./tree";

const bySize = (weights: Record<string, number>) =>
  Object.entries(weights)
    .filter(([, x]) => x)
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));

function Coefficients({ details, positive }: { details: Schemas["LinearDetails"]; positive: unknown }) {
  const [place, setPlace] = useState(0);
  const [inOwnUnits, setOwnUnits] = useState(false);
  const { by_class: classes } = details;
  const { coefficients = {}, standardized, intercept } = classes?.[place] ?? details;
  const toward = classes?.[place]?.class ?? positive;
  const isComparable = standardized && !inOwnUnits;
  const note = [
    isComparable
      ? "What one standard deviation of each adds, so that they can be compared."
      : `What one unit of each adds, so they cannot be compared. The intercept is ${figure(intercept)}.`,
    toward !== null && `Above zero speaks for ${quoted(toward)}.`,
  ];
  const actions = (
    <>
      {classes && (
        <BareSelect
          aria-label="Class"
          options={classes.map((x, i) => [i, datum(x.class)] as const)}
          value={place}
          onValue={setPlace}
        />
      )}
      {standardized && (
        <BareSelect
          aria-label="Scale"
          options={[
            [false, "comparable"],
            [true, "in own units"],
          ]}
          value={inOwnUnits}
          onValue={setOwnUnits}
        />
      )}
    </>
  );
  return (
    <Card wide title="Coefficients" note={note.filter(Boolean).join(" ")} actions={actions}>
      <Bars entries={bySize(isComparable ? standardized : coefficients)} />
    </Card>
  );
}

function Clusters({ clusters, cost_by_k: costs }: Schemas["KmeansDetails"]) {
  const ofCluster = clusters.map(
    ({ centre }, i): TableColumn<string> => [
      `Cluster ${i}`,
      (name) => (typeof centre[name] === "number" ? figure(centre[name]) : datum(centre[name])),
      "number",
    ],
  );
  const series = clusters.map(({ points }, i) => ({
    name: `Cluster ${i}`,
    points: points.map(([x, y = 0]): [unknown, number] => [x, y]),
  }));
  return (
    <>
      <Card title="Clusters" note="A sample of rows on their first two principal components.">
        <Plot kind="dots" x="First component" y="Second component" series={series} />
      </Card>
      {costs && (
        <Card title="Elbow" note="More clusters stop paying where the curve bends.">
          <Plot
            kind="steps"
            x="Clusters"
            y="Cost"
            series={[{ points: costs.map(({ k, cost }) => [k, cost]) }]}
          />
        </Card>
      )}
      <Card title="Sizes">
        <Bars entries={clusters.map(({ rows }, i) => [`Cluster ${i}`, rows])} show={count} />
      </Card>
      <Card wide={clusters.length > 4} title="Centers">
        <Some of={Object.keys(clusters[0]?.centre ?? {})} first={15}>
          {(names) => (
            <Table dense label="Centers" rows={names} columns={[["Column", (name) => name], ...ofCluster]} />
          )}
        </Some>
      </Card>
    </>
  );
}

function Components({ explained_variance_ratio: shares, loadings }: Schemas["PcaDetails"]) {
  const [place, setPlace] = useState(0);
  const choice = (
    <BareSelect
      aria-label="Component"
      options={loadings.map((_, i) => [i, `Component ${i + 1}`] as const)}
      value={place}
      onValue={setPlace}
    />
  );
  return (
    <>
      <Card title="Explained variance">
        <Bars entries={shares.map((share, i) => [`Component ${i + 1}`, share])} show={percent} />
      </Card>
      <Card title="What a component is made of" actions={choice}>
        <Bars entries={bySize(loadings[place] ?? {})} />
      </Card>
    </>
  );
}

export const describeParams = (params: Values) =>
  Object.entries(params)
    .map(([name, x]) => `${name} ${typeof x === "number" ? figure(x) : datum(x)}`)
    .join(", ") || "defaults";

const Members = ({ entries }: { entries: Schemas["LeaderboardEntry"][] }) => (
  <Card wide title="Leaderboard" note="What was tried, and its share of the blend.">
    <Some of={entries} first={8}>
      {(rows) => (
        <Table
          label="Leaderboard"
          rows={rows}
          columns={[
            ["Family", (x) => x.family],
            ["Params", (x) => describeParams(x.params)],
            ["Validation loss", (x) => figure(x.validation_loss), "number"],
            ["Share", (x) => percent(x.share), "number"],
          ]}
        />
      )}
    </Some>
  </Card>
);

function Baselines({ version: { evaluation, objective, metrics } }: { version: Version }) {
  const name =
    Object.keys(evaluation.baselines?.popularity ?? {}).find((x) => x.startsWith("ndcg")) ?? objective;
  const score = metrics[evaluation.rows ?? "test"][name];
  const others = Object.entries(evaluation.baselines ?? {}).map(([title, x]): [string, number] => [
    words(title),
    x[name] ?? 0,
  ]);
  if (typeof score !== "number") return null;
  return (
    <Card title="Its lists beside simple ones" note={`By ${metric(name).label}. Higher is better.`}>
      <Bars entries={[["This version", score], ...others]} />
    </Card>
  );
}

export function Learned({ version }: { version: Version }) {
  switch (version.family) {
    case "tree":
      return <TreeCard details={version.details} inputs={version.inputs} />;
    case "linear":
    case "logistic":
      return <Coefficients details={version.details} positive={version.positive} />;
    case "kmeans":
      return <Clusters {...version.details} />;
    case "pca":
      return <Components {...version.details} />;
    case "auto":
      return version.details.leaderboard?.length ? <Members entries={version.details.leaderboard} /> : null;
    case "collaborative":
    case "content":
      return <Baselines version={version} />;
    default:
      return null;
  }
}
