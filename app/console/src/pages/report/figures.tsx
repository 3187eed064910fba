import type { Intervals, Metrics, Version } from "../../api/types";
import { counted } from "../../text/format";
import { metric, shownMetrics } from "../../text/metrics";
import { Card, Facts, Fold, Stats } from "../../ui/layout";
import { Message } from "../../ui/messages";

export const PARTS = { test: "test rows", validation: "validation rows", train: "the training rows" };

/** The rows that a version's figures are from: those furthest from its training. */
export const measuredOn = ({ metrics }: Version) =>
  (["test", "validation"] as const).find((x) => Object.keys(metrics[x]).length) ?? "train";

type Props = {
  title: string;
  note?: string;
  metrics: Metrics;
  intervals?: Intervals;
  baseline?: Metrics;
  method?: string;
};

export function Figures({ title, note, metrics, intervals = {}, baseline = {}, method }: Props) {
  const names = shownMetrics(metrics);
  const entries = names.map((name) => {
    const { label, meaning, show, span } = metric(name);
    const naive = typeof baseline[name] === "number" && `naive: ${show(baseline[name])}`;
    return { label, meaning, value: show(metrics[name]), notes: [span(intervals[name]), naive] };
  });
  return (
    <Card title={title} note={note}>
      <Stats entries={entries} />
      <Fold title="What these mean">
        <Facts entries={entries.map(({ label, meaning }) => [label, meaning])} />
        <p>
          A range under a figure is its 95% interval, and “naive” is what a guess without the columns reaches.{" "}
          <Message text={method ?? ""} />
        </p>
      </Fold>
    </Card>
  );
}

export function VersionFigures({ version }: { version: Version }) {
  const part = measuredOn(version);
  const rows = version.rows[part];
  const title =
    part === "train"
      ? "On the training rows, which flatter it"
      : `On ${rows ? counted(rows, `${part} row`) : PARTS[part]}`;
  if (!Object.keys(version.metrics[part]).length) return null;
  const { metrics, baseline, intervals, split, metrics_describe: method } = version;
  return (
    <Figures
      title={title}
      metrics={metrics[part]}
      intervals={intervals}
      baseline={baseline[part]}
      method={`${split?.description ?? ""} ${method}`}
    />
  );
}
