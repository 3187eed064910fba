import { ApiError } from "../../api/calls";
import type { Job } from "../../api/types";
import { words } from "../../text/format";
import { Card } from "../../ui/layout";
import { Problem } from "../../ui/messages";

export const Progress = ({ job }: { job: Job }) => (
  <Card title={job.state === "queued" ? "Waiting for a worker" : words(job.stage ?? "starting")}>
    <progress aria-label="Progress" value={job.progress} />
  </Card>
);

export const JobProblem = ({ job }: { job?: Job | null }) => (
  <Problem error={job?.error && new ApiError(job.error.code, job.error.detail)} />
);
