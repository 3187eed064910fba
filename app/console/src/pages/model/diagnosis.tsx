import { useState } from "preact/hooks";
import { api, send } from "../../api/calls";
import { isActive, type Schemas, type Version } from "../../api/types";
import { openJob } from "../../routes";
import { metric } from "../../text/metrics";
import { Plot, type Series } from "../../ui/chart";
import { Button, Form, NumberField } from "../../ui/controls";
import { useAction, useLoad } from "../../ui/hooks";
import { Badge, Card } from "../../ui/layout";
import { Loaded, Message, Problem, Warnings } from "../../ui/messages";
import { JobProblem, Progress } from "../jobs/progress";

type Result = Schemas["DiagnoseResult"];
const VERDICTS: Record<Result["verdict"], string> = {
  high_bias: "too simple (high bias)",
  high_variance: "learns noise (high variance)",
  both: "too simple, and learns noise",
  good_fit: "a good fit",
  nothing_learned: "nothing learned",
};

export const canDiagnose = ({ task, dataset }: Version) =>
  Boolean(dataset) && ["regression", "classification", "multilabel"].includes(task);

function Curve({ x, points, result }: { x?: string; points: Schemas["CurvePoint"][]; result: Result }) {
  const series: Series[] = [
    { name: "Training", points: points.map((point) => [point.value, point.train]) },
    { name: "Validation", points: points.map((point) => [point.value, point.validation]) },
    { name: "Baseline", points: points.map((point) => [point.value, result.baseline_error]), guide: true },
  ];
  return (
    <Card title={x ? `With another ${x}` : "Learning curve"}>
      <Plot
        x={x ?? "Training rows"}
        y={metric(result.error).label}
        kind={x ? "steps" : "line"}
        series={series}
      />
    </Card>
  );
}

export function Verdict({ result }: { result: Result }) {
  const action = useAction();
  const take = async (url: string, body: unknown) =>
    openJob(await (await send("post", url, {}, { body })).json());
  const curves = [result.validation_curve ?? [], result.other_curves].flat();
  return (
    <>
      <Card
        title={
          <>
            Verdict{" "}
            <Badge tone={result.verdict === "good_fit" ? "good" : "warn"}>{VERDICTS[result.verdict]}</Badge>
          </>
        }
      >
        <p class="lead">
          <Message text={result.summary} />
        </p>
        <small>
          Baseline: <Message text={result.baseline_source} />
        </small>
        <Warnings texts={result.warnings} />
      </Card>
      <Card title="What to try next">
        {result.suggestions.map(({ text, url, request }) => (
          <div class="row">
            <p class="grow">
              <Message text={text} />
            </p>
            {url && (
              <Button action={action} onRun={() => take(url, request)}>
                Train this
              </Button>
            )}
          </div>
        ))}
        <Problem error={action.error} />
      </Card>
      <div class="grid">
        <Curve points={result.learning_curve} result={result} />
        {curves.map(({ param, points }) => (
          <Curve x={param} points={points} result={result} />
        ))}
      </div>
    </>
  );
}

export function Diagnosis({ version: { model, version, task } }: { version: Version }) {
  const [baseline, setBaseline] = useState<number>();
  const latest = async () =>
    (await api.get("/v1/jobs", { model, version, kind: "diagnose", limit: 1 })).items[0] ?? null;
  const loaded = useLoad(latest, [], { every: (job) => (isActive(job) ? 0.5 : 0) });
  const start = () =>
    api.post("/v1/models/{model}/diagnose", { model }, { version, baseline }).then(loaded.reload);
  const hint = `${task === "regression" ? "An error" : "A share of mistakes, such as 0.05,"} that you know can be reached.`;
  return (
    <Loaded from={loaded}>
      {(job) =>
        job && isActive(job) ? (
          <Progress job={job} />
        ) : (
          <>
            {job?.kind === "diagnose" && job.result && <Verdict result={job.result} />}
            <JobProblem job={job} />
            <Card
              title={job?.result ? "Diagnose again" : "Is it too simple, or is it learning noise?"}
              note="A diagnosis refits this version in several ways, and says what to try next."
            >
              <Form verb="Diagnose" onSubmit={start}>
                <div class="fields">
                  <NumberField
                    label="Baseline"
                    placeholder="automatic"
                    hint={hint}
                    min={0}
                    value={baseline}
                    onValue={setBaseline}
                  />
                </div>
              </Form>
            </Card>
          </>
        )
      }
    </Loaded>
  );
}
