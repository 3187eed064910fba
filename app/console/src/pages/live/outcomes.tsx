// Each version's figures on outcomes, beside what its report promised.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { Schemas, Version } from "../../api/types";
import { count, counted, datum } from "../../text/format";
import { metric, shownMetrics } from "../../text/metrics";
import { type Bound, plainOptions, Select } from "../../ui/controls";
import { useLoad } from "../../ui/hooks";
import { Badge, Card, Stats } from "../../ui/layout";
import { Message, Notice } from "../../ui/messages";
import { Table } from "../../ui/tables";
import { OverTime } from "./periods";

type Figures = Schemas["VersionPerformance"];
const STATES = {
  ok: ["good", "as promised"],
  worse: ["bad", "worse"],
  unknown: ["plain", "not known yet"],
} as const;

export const State = ({ state }: { state: Figures["state"] }) => (
  <Badge tone={STATES[state][0]}>{STATES[state][1]}</Badge>
);

const groupName = ({ value, range, is_rest }: Schemas["GroupFigures"]) =>
  is_rest ? "all others" : (range?.map(datum).join(" to ") ?? datum(value ?? "missing"));

function OfVersion({ figures, name, by }: { figures: Figures; name: string; by?: string }) {
  const entries = shownMetrics(figures.metrics).map((x) => {
    const { label, meaning, show, span } = metric(x);
    return {
      label,
      meaning,
      value: show(figures.metrics[x]),
      notes: [span(figures.intervals[x]), x in figures.expected && `promised: ${show(figures.expected[x])}`],
    };
  });
  const { label, show } = metric(name);
  return (
    <>
      <h3>
        Version {figures.version} <State state={figures.state} />
      </h3>
      <p>
        {counted(figures.predictions, "prediction")}, {count(figures.rows)} with an outcome.{" "}
        <Message text={figures.reason ?? ""} />
      </p>
      {entries.length > 0 && <Stats entries={entries} />}
      {figures.groups && by && (
        <Table
          dense
          label={`Version ${figures.version} by ${by}`}
          rows={figures.groups}
          columns={[
            [by, groupName],
            ["Outcomes", (x) => count(x.rows), "number"],
            [label, (x) => show(x.metrics[name]), "number"],
            ["State", (x) => <State state={x.state} />],
          ]}
        />
      )}
    </>
  );
}

type Props = {
  answer: Schemas["Performance"];
  version: Version;
  period: ComponentChildren;
  by: Bound<string | undefined>;
};

export function Outcomes({ answer: { model, versions, periods, log }, version, period, by }: Props) {
  const [name, setName] = useState(version.objective.replace("weighted_", ""));
  // Callers may send fields that are no inputs.
  const logged = useLoad(() => api.get("/v1/models/{model}/log", { model, limit: 1 }), [versions.length]).data
    ?.items[0]?.inputs;
  const fields = [...new Set([...version.inputs.map((x) => x.name), ...Object.keys(logged ?? {})])];
  const names = [...new Set(versions.flatMap((x) => shownMetrics(x.metrics)))];
  const shownFirst = versions.toSorted(
    (a, b) => Number(b.version === version.version) - Number(a.version === version.version),
  );
  return (
    <Card
      title="On real outcomes"
      note={versions.length === 0 && "Nothing was predicted in this period."}
      actions={period}
    >
      {log.waiting_outcomes > 0 && (
        <Notice tone="warn">
          No prediction is logged yet for {counted(log.waiting_outcomes, "outcome")}. If that lasts, check
          that the keys are the same.
        </Notice>
      )}
      {log.dropped_rows > 0 && (
        <Notice tone="warn">The log had no room for {counted(log.dropped_rows, "row")}.</Notice>
      )}
      {names.length > 0 && (
        <div class="fields">
          <Select
            label="Metric"
            options={names.map((x) => [x, metric(x).label] as const)}
            value={name}
            onValue={setName}
          />
          <Select label="Break down by" options={[[undefined, "nothing"], ...plainOptions(fields)]} {...by} />
        </div>
      )}
      <OverTime
        periods={periods}
        name={name}
        promised={versions.find((x) => x.version === version.version)?.expected[name]}
      />
      {shownFirst.map((figures) => (
        <OfVersion figures={figures} name={name} by={by.value} />
      ))}
    </Card>
  );
}
