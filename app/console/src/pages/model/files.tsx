// A version and whole files: scoring, evaluating, comparing and exporting.

import { api, download } from "../../api/calls";
import { isRecommender, type Model, type Version } from "../../api/types";
import { openJob } from "../../routes";
import { Button, Checks, Form, FormatField, type Option, plainOptions, Select } from "../../ui/controls";
import { useAction, useFields } from "../../ui/hooks";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { DatasetPicker, useDataset } from "../data/picker";
import { versionOptions } from "./moves";
import { IntervalField, ThresholdField } from "./predict-options";

type Choices = {
  purpose: "score" | "evaluate" | "compare";
  dataset?: string;
  keep: string[];
  format: "csv" | "parquet";
  interval?: number;
  threshold?: number;
  weight?: string;
  other: number;
};

function OnFile({ model, version }: { model: Model; version: Version }) {
  const others = model.versions.filter((x) => x !== version.version);
  const other = others.find((x) => x === model.aliases.live) ?? others.at(-1) ?? 0;
  const [choices, bind] = useFields<Choices>({ purpose: "score", keep: [], format: "csv", other });
  const { purpose, dataset, format, interval, threshold, weight } = choices;
  const names = useDataset(dataset)?.columns.map(({ name }) => name) ?? [];
  const purposes: Option<Choices["purpose"]>[] = [
    ["score", "predict for every row"],
    ["evaluate", "measure how good it is"],
  ];
  if (other) purposes.push(["compare", "compare it with another version"]);

  function submit() {
    if (!dataset) throw new Error("Choose the data, or upload a file.");
    const [params, shared] = [{ model: model.name }, { dataset, version: version.version }];
    if (purpose === "evaluate") return api.post("/v1/models/{model}/evaluate", params, { ...shared, weight });
    if (purpose === "compare")
      return api.post("/v1/models/{model}/compare", params, {
        dataset,
        weight,
        versions: [choices.other, version.version],
      });
    const keep = choices.keep.filter((name) => names.includes(name));
    return api.post("/v1/models/{model}/score", params, { ...shared, keep, format, interval, threshold });
  }

  return (
    <Card title={`Use version ${version.version} on a file`}>
      <Form
        verb={{ score: "Score", evaluate: "Evaluate", compare: "Compare" }[purpose]}
        onSubmit={() => submit().then(openJob)}
      >
        <div class="fields">
          <DatasetPicker notForTraining label="Data" value={dataset} onValue={bind("dataset").onValue} />
          <Select label="Purpose" options={purposes} {...bind("purpose")} />
          {purpose === "compare" && (
            <Select label="Other version" options={versionOptions(others)} {...bind("other")} />
          )}
          {purpose === "score" ? (
            <>
              <FormatField {...bind("format")} />
              <IntervalField version={version} {...bind("interval")} />
              <ThresholdField version={version} {...bind("threshold")} />
              {names.length > 0 && (
                <Checks label="Columns to carry through" names={names} {...bind("keep")} />
              )}
            </>
          ) : (
            !isRecommender(model) && (
              <Select
                label="Row weights"
                options={[[undefined, "none"], ...plainOptions(names)]}
                {...bind("weight")}
              />
            )
          )}
        </div>
      </Form>
    </Card>
  );
}

export function Files({ model, version }: { model: Model; version: Version }) {
  const action = useAction();
  const params = { model: model.name, version: version.version };
  return (
    <>
      <OnFile model={model} version={version} />
      <Card
        title={`Export version ${version.version}`}
        note="Another fitserve can import the file. It has the weights and the report, and not the data."
      >
        <div class="row">
          <Button
            action={action}
            onRun={() => download("/v1/models/{model}/versions/{version}/export", params)}
          >
            Export
          </Button>
          {["neural", "conv"].includes(version.family) && (
            <Button
              action={action}
              onRun={() => download("/v1/models/{model}/versions/{version}/onnx", params)}
            >
              Download as ONNX
            </Button>
          )}
        </div>
        <Problem error={action.error} />
      </Card>
    </>
  );
}
