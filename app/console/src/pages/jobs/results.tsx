// What each kind of job has made.

import { api, download } from "../../api/calls";
import type { Job, Schemas } from "../../api/types";
import { datasetLink, modelLink } from "../../routes";
import { bytes, counted, listed } from "../../text/format";
import { metric, shownMetrics } from "../../text/metrics";
import { Button } from "../../ui/controls";
import { useAction, useLoad } from "../../ui/hooks";
import { Card } from "../../ui/layout";
import { Loaded, Problem, Warnings } from "../../ui/messages";
import { Table } from "../../ui/tables";
import { Verdict } from "../model/diagnosis";
import { Remedies } from "../model/remedies";
import { BreakdownCards } from "../report/breakdown";
import { Figures, VersionFigures } from "../report/figures";

function Comparison({ result, names }: { result: Schemas["Comparison"]; names: [string, string] }) {
  const better = names[Number(result.second_is_better)];
  const title = result.significant ? `${better} is better` : "Neither is surely better";
  const rows = shownMetrics(result.metrics).map((name) => ({ ...metric(name), ...result.metrics[name] }));
  return (
    <Card
      title={title}
      note={`By ${metric(result.metric).label}, on ${counted(result.rows, "row")} that neither learned from.`}
    >
      <Table
        dense
        label="Both versions"
        rows={rows}
        columns={[
          ["Metric", (x) => x.label],
          [names[0], (x) => x.show(x.first), "number"],
          [names[1], (x) => x.show(x.second), "number"],
          ["Difference", (x) => x.show(x.difference), "number"],
          ["95% interval", (x) => x.span(x.interval) ?? "–", "number"],
        ]}
      />
    </Card>
  );
}

function Trained({ model, result }: { model: string; result: Schemas["TrainResult"] }) {
  const loaded = useLoad(() =>
    api.get("/v1/models/{model}/versions/{version}", { model, version: result.version }),
  );
  const open = (
    <a class="button primary" href={modelLink(model, "overview", result.version)}>
      Open version {result.version}
    </a>
  );
  return (
    <Loaded from={loaded}>
      {(version) => (
        <>
          <Card
            title={`Version ${result.version} is ${version.aliases.includes("live") ? "live" : "ready, and not live"}`}
            actions={open}
          >
            <p class="lead">{version.summary}</p>
            <Remedies version={version} warnings={result.warnings} />
          </Card>
          <VersionFigures version={version} />
          {result.comparison && (
            <Comparison result={result.comparison} names={["The live version", "The new version"]} />
          )}
        </>
      )}
    </Loaded>
  );
}

function Evaluated({ job, result }: { job: Job; result: Schemas["Evaluation"] }) {
  const unseen = result.rows - result.rows_seen_in_training;
  return (
    <>
      <Warnings texts={result.warnings} />
      <Figures
        title="All rows"
        note={`Version ${job.version} on ${counted(result.rows, "row")}.`}
        {...result}
      />
      {result.rows_seen_in_training > 0 && unseen > 0 && (
        <Figures
          title="Unseen rows"
          note={`The ${counted(unseen, "row")} that it did not learn from.`}
          metrics={result.unseen_metrics}
        />
      )}
      <div class="grid">
        <BreakdownCards breakdown={result.evaluation} />
      </div>
    </>
  );
}

function Written({ job: { id }, result }: { job: Job; result: Schemas["ScoreResult"] }) {
  const action = useAction();
  const save = (
    <Button class="primary" action={action} onRun={() => download("/v1/jobs/{id}/output", { id })}>
      Download
    </Button>
  );
  return (
    <Card title={`${counted(result.rows, "row")} are ready`} note={bytes(result.bytes)} actions={save}>
      <p>The file has the columns {listed(result.columns.slice(0, 30))}.</p>
      <Problem error={action.error} />
      <Warnings texts={result.warnings} />
    </Card>
  );
}

function Stored({ result }: { result: Schemas["DatasetResult"] }) {
  const open = (
    <a class="button primary" href={datasetLink(result.dataset)}>
      Open the dataset
    </a>
  );
  return (
    <Card title={`A dataset of ${counted(result.rows, "row")} is ready`} actions={open}>
      <Warnings texts={result.warnings} />
    </Card>
  );
}

export function Result({ job }: { job: Job }) {
  if (!job.result) return null;
  switch (job.kind) {
    case "train":
      return <Trained model={job.model} result={job.result} />;
    case "diagnose":
      return <Verdict result={job.result} />;
    case "evaluate":
      return <Evaluated job={job} result={job.result} />;
    case "compare": {
      const [first, second] = job.result.versions.map((x) => `Version ${x}`);
      return (
        <>
          <Warnings texts={job.result.warnings} />
          <Comparison result={job.result} names={[first ?? "The first", second ?? "The second"]} />
        </>
      );
    }
    case "score":
    case "lists":
      return <Written job={job} result={job.result} />;
    default:
      return <Stored result={job.result} />;
  }
}
