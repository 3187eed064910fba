import type { Schemas } from "../../api/types";
import { NumberField, Select } from "../../ui/controls";
import type { Editing } from "./draft";

type Threshold = Schemas["LogisticRequest"]["threshold"];
const THRESHOLDS: Record<string, [text: string, first: Threshold]> = {
  fixed: ["a fixed probability", undefined],
  best_f1: ["that with the best F1", "best_f1"],
  min_precision: ["reach a precision", { min_precision: 0.9 }],
  min_recall: ["reach a recall", { min_recall: 0.9 }],
  cost: ["that with the lowest cost", { cost: { false_positive: 1, false_negative: 1 } }],
};

export function ThresholdFields({ request, change }: Editing) {
  const rule = request.threshold as Threshold;
  const kind =
    typeof rule === "object" ? String(Object.keys(rule)[0]) : typeof rule === "string" ? rule : "fixed";
  const set = (threshold: unknown) => change({ threshold });
  const share = { min: 0, max: 1 };
  const costs = typeof rule === "object" && "cost" in rule ? rule.cost : undefined;
  return (
    <>
      <Select
        name="threshold"
        label="Threshold"
        hint="For two classes: from which probability a row is positive."
        options={Object.entries(THRESHOLDS).map(([name, [text]]) => [name, text] as const)}
        value={kind}
        onValue={(name) => set(THRESHOLDS[name]?.[1])}
      />
      {kind === "fixed" && (
        <NumberField
          label="Positive from"
          placeholder="0.5"
          {...share}
          value={rule as number}
          onValue={set}
        />
      )}
      {kind.startsWith("min_") && (
        <NumberField
          label="At least"
          required
          {...share}
          value={Object.values(rule as object)[0] ?? undefined}
          onValue={(x) => set({ [kind]: x ?? null })}
        />
      )}
      {costs &&
        (["false_positive", "false_negative"] as const).map((name) => (
          <NumberField
            label={`Cost of a ${name.replace("_", " ")}`}
            required
            min={0}
            value={costs[name]}
            onValue={(x) => set({ cost: { ...costs, [name]: x } })}
          />
        ))}
    </>
  );
}
