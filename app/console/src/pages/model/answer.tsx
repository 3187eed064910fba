// The answer to one row.

import type { paths } from "../../api/schema";
import type { Schemas, Version } from "../../api/types";
import { datum, figure, listed, percent, quoted } from "../../text/format";
import { Bars, Card } from "../../ui/layout";
import { Warnings } from "../../ui/messages";

export type Prediction =
  paths["/v1/models/{model}/predict"]["post"]["responses"][200]["content"]["application/json"];

const OUTPUTS: Record<Schemas["Explanation"]["of"], string> = {
  prediction: "the prediction",
  probability: "the probability",
  log_odds: "the log-odds",
  logit: "the logit",
  distance: "the distance to the center",
  coordinate: "the coordinate",
  score: "how unusual it is",
};

function headline({ predictions: [prediction] }: Prediction, { task }: Version) {
  if (task === "anomaly") return prediction ? "Unusual" : "Usual";
  if (task === "clustering") return `Cluster ${prediction}`;
  const isNumber = ["regression", "recommendation", "projection"].includes(task);
  return isNumber
    ? [prediction]
        .flat()
        .map((x) => figure(Number(x)))
        .join(", ")
    : datum(prediction);
}

const ranked = (labels: unknown[], values: (number | null)[] = []) =>
  labels
    .flatMap((label, i): [string, number][] =>
      typeof values[i] === "number" ? [[datum(label), values[i]]] : [],
    )
    .sort((a, b) => b[1] - a[1]);

export function Answer({ answer, version, level }: { answer: Prediction; version: Version; level?: number }) {
  const [why] = ("explanations" in answer && answer.explanations) || [];
  const [interval] = ("intervals" in answer && answer.intervals) || [];
  const [reasons = []] = "reasons" in answer ? answer.reasons : [];
  return (
    <>
      <Card title="Prediction">
        <output class="answer">{headline(answer, version)}</output>
        {interval && level && (
          <p>
            In {100 * level}% of such cases the actual value lies between <b>{figure(interval[0])}</b> and{" "}
            <b>{figure(interval[1])}</b>.
          </p>
        )}
        {"classes" in answer && (
          <Bars entries={ranked(answer.classes, answer.probabilities[0])} show={percent} first={6} />
        )}
        {"actions" in answer && <Bars entries={ranked(answer.actions, answer.values[0])} />}
        {reasons.length > 0 && <p>It stands out in {listed(reasons.map(quoted))}.</p>}
        <Warnings texts={answer.warnings} />
      </Card>
      {why && (
        <Card
          title="Why"
          note={`What each column adds to ${OUTPUTS[why.of]}${why.label === null ? "" : ` for ${quoted(why.label)}`}, beside a typical row.`}
        >
          <Bars
            entries={Object.entries(why.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))}
            first={6}
          />
        </Card>
      )}
    </>
  );
}
