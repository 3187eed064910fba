// A recommender's lists, clicks and conversions for each version.

import type { ComponentChildren } from "preact";
import type { Schemas } from "../../api/types";
import { count, words } from "../../text/format";
import { metric } from "../../text/metrics";
import { Card, Fold } from "../../ui/layout";
import { Table, type TableColumn } from "../../ui/tables";
import { OverTime, versionName } from "./periods";

type Counts = Pick<Schemas["ListVersion"], "lists" | "metrics" | "intervals">;

const COLUMNS: TableColumn<Counts>[] = [
  ["Lists", (x) => count(x.lists), "number"],
  ...["click_rate", "conversion_rate"].map((name): TableColumn<Counts> => {
    const { label, show, span } = metric(name);
    return [
      label,
      (x) => (
        <>
          {show(x.metrics[name])} <small>{x.intervals[name] && `(${span(x.intervals[name])})`}</small>
        </>
      ),
      "number",
    ];
  }),
];

export function Clicks({
  answer: { versions, periods },
  period,
}: {
  answer: Schemas["ListPerformance"];
  period: ComponentChildren;
}) {
  const kinds = versions.flatMap(({ version, groups }) => groups?.map((x) => ({ ...x, version })) ?? []);
  const note = versions.length
    ? "With 95% intervals. Feedback counts where it names its list."
    : "No list was served in this period.";
  return (
    <Card title="Clicks for each version" note={note} actions={period}>
      {versions.length > 0 && (
        <>
          <Table
            label="Clicks for each version"
            rows={versions}
            columns={[["Version", (x) => versionName(x.version)], ...COLUMNS]}
          />
          <OverTime periods={periods} name="click_rate" />
          <Fold title="By the kind of list">
            <Table
              label="By the kind of list"
              rows={kinds}
              columns={[
                ["Version", (x) => versionName(x.version)],
                ["Kind", (x) => words(x.value)],
                ...COLUMNS,
              ]}
            />
          </Fold>
        </>
      )}
    </Card>
  );
}
