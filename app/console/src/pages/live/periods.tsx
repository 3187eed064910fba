import type { Metrics } from "../../api/types";
import { metric } from "../../text/metrics";
import { Plot, type Series } from "../../ui/chart";

type Period = { start: string; version: number | null; metrics: Metrics };

export const versionName = (version: number | null) =>
  version ? `Version ${version}` : "Before the first version";

/** One metric by day or week, with a line for each version. */
export function OverTime({
  periods,
  name,
  promised,
}: {
  periods: Period[];
  name: string;
  promised?: number | null;
}) {
  const starts = [...new Set(periods.map(({ start }) => start))].sort();
  const series = [...Map.groupBy(periods, (x) => x.version)].map(
    ([version, ofVersion]): Series => ({
      name: versionName(version),
      points: starts.map((start) => [start, ofVersion.find((x) => x.start === start)?.metrics[name]]),
    }),
  );
  if (starts.length < 2) return null;
  if (typeof promised === "number")
    series.push({ name: "Promised", guide: true, points: starts.map((start) => [start, promised]) });
  const { label, isShare } = metric(name);
  return <Plot kind="steps" x="Date" y={label} percent={isShare} series={series} />;
}
