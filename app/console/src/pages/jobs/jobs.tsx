import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { Job } from "../../api/types";
import { jobLink } from "../../routes";
import { when } from "../../text/format";
import { BareSelect, type Option, plainOptions } from "../../ui/controls";
import { Badge, Card, Empty, Heading, type Tone } from "../../ui/layout";
import { Paged, Table } from "../../ui/tables";

const TONES: Record<Job["state"], Tone> = {
  queued: "plain",
  running: "busy",
  succeeded: "good",
  failed: "bad",
  cancelled: "plain",
};
const KINDS: Record<Job["kind"], string> = {
  train: "Train",
  trials: "Search trials for",
  diagnose: "Diagnose",
  evaluate: "Evaluate",
  compare: "Compare versions of",
  score: "Score a file with",
  lists: "Write the lists of",
  log_dataset: "Export the log of",
  synthesize: "Draw images for",
};

export const titleOf = (job: Job) => `${KINDS[job.kind]} ${job.model}`;

export const JobState = ({ job: { state, progress } }: { job: Job }) => (
  <Badge tone={TONES[state]}>{state === "running" ? `running, ${Math.round(100 * progress)}%` : state}</Badge>
);

export const JobTable = ({ jobs }: { jobs: Job[] }) => (
  <Table
    label="Jobs"
    rows={jobs}
    keyOf={(x) => x.id}
    columns={[
      ["Job", (x) => <a href={jobLink(x.id)}>{titleOf(x)}</a>],
      ["Family", (x) => x.family],
      ["Version", (x) => x.version ?? "–", "number"],
      ["State", (x) => <JobState job={x} />],
      ["Submitted", (x) => when(x.created_at)],
    ]}
  />
);

export function Jobs() {
  const [state, setState] = useState<Job["state"]>();
  const options: Option<typeof state>[] = [
    [undefined, "in any state"],
    ...plainOptions(Object.keys(TONES) as Job["state"][]),
  ];
  return (
    <>
      <Heading
        title="Jobs"
        actions={<BareSelect aria-label="State" options={options} value={state} onValue={setState} />}
      />
      <Paged load={(cursor) => api.get("/v1/jobs", { cursor, state, limit: 30 })} keys={[state]} every={2}>
        {(jobs) =>
          jobs.length ? (
            <Card>
              <JobTable jobs={jobs} />
            </Card>
          ) : (
            <Empty
              title={state ? `No job is ${state}` : "No jobs yet"}
              note="Training and other long work shows here."
            />
          )
        }
      </Paged>
    </>
  );
}
