import { api } from "../../api/calls";
import type { Schemas, Version } from "../../api/types";
import { counted } from "../../text/format";
import { Plot, type Series } from "../../ui/chart";
import { BareSelect, type Option, plainOptions } from "../../ui/controls";
import { useFields, useLoad } from "../../ui/hooks";
import { Badge, Card, Empty, Some } from "../../ui/layout";
import { Loaded } from "../../ui/messages";
import { Table } from "../../ui/tables";

type Feature = Schemas["FeatureDrift"];
const TONES = { none: "good", moderate: "warn", large: "bad" } as const;
const PERIODS: Option<number>[] = [
  [1, "The last hour"],
  [24, "The last day"],
  [168, "The last week"],
];

export const hasDrift = ({ task }: Version) => task !== "recommendation" && task !== "control";

function Shares({ feature: { column, bins, training, served } }: { feature: Feature }) {
  const line = (name: string, shares: number[]): Series => ({
    name,
    points: bins.map((bin, i) => [bin, shares[i]]),
  });
  return (
    <Plot
      kind="bars"
      percent
      x={column}
      y="Share of rows"
      series={[line("Training", training), line("Served", served)]}
    />
  );
}

export function Drift({ version: { model, version } }: { version: Version }) {
  const [{ hours, column }, bind] = useFields({ hours: 24, column: "" });
  const loaded = useLoad(() => api.get("/v1/models/{model}/drift", { model, version, hours }), [hours], {
    every: 10,
    keepPrevious: true,
  });
  const period = <BareSelect aria-label="Period" options={PERIODS} {...bind("hours")} />;
  return (
    <Loaded from={loaded}>
      {({ rows, features, predictions }) => {
        const all = [
          ...features,
          ...(predictions ? [{ ...predictions, column: `Its answers (${predictions.column})` }] : []),
        ].sort((a, b) => b.distance - a.distance);
        const shown = all.find((x) => x.column === column) ?? all[0];
        if (!rows || !shown) {
          return (
            <Empty
              title="Nothing to compare yet"
              note="Once this version serves rows, they are set beside those of training here."
            >
              {period}
            </Empty>
          );
        }
        return (
          <div class="grid">
            <Card
              title="Served rows beside the training rows"
              note={`${counted(rows, "row")}. The largest drift comes first.`}
              actions={period}
            >
              <Some of={all} first={10}>
                {(some) => (
                  <Table
                    dense
                    label="Drift"
                    rows={some}
                    columns={[
                      ["Column", (x) => x.column],
                      [
                        "Drift",
                        (x) => (
                          <Badge tone={x.level ? TONES[x.level] : "plain"}>{x.level ?? "too few rows"}</Badge>
                        ),
                      ],
                      ["Distance", (x) => x.distance.toFixed(2), "number"],
                      ["PSI", (x) => x.psi.toFixed(2), "number"],
                    ]}
                  />
                )}
              </Some>
            </Card>
            <Card
              title="One column"
              actions={
                <BareSelect
                  aria-label="Column"
                  options={plainOptions(all.map((x) => x.column))}
                  {...bind("column")}
                  value={shown.column}
                />
              }
            >
              <Shares feature={shown} />
            </Card>
          </div>
        );
      }}
    </Loaded>
  );
}
