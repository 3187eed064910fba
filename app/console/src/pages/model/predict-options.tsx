// The options of a prediction, for one row and for a file.

import type { Version } from "../../api/types";
import { type Bound, NumberField, type Option, Select } from "../../ui/controls";

type OptionProps = Bound<number | undefined> & { version: Version };

export function IntervalField({ version, ...bound }: OptionProps) {
  const options = [0.5, 0.8, 0.9, 0.95].map((x): Option<number | undefined> => [x, `${100 * x}%`]);
  if (!version.prediction_intervals) return null;
  return <Select label="Prediction interval" options={[[undefined, "none"], ...options]} {...bound} />;
}

export function ThresholdField({ version: { task, threshold }, ...bound }: OptionProps) {
  if (task !== "classification" || threshold === null) return null;
  return (
    <NumberField
      label="Threshold"
      placeholder={String(Number(threshold.toPrecision(3)))}
      min={0}
      max={1}
      {...bound}
    />
  );
}
