import { api } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import { isActive, type Job } from "../../api/types";
import { go } from "../../routes";
import { when } from "../../text/format";
import { Button } from "../../ui/controls";
import { useAction, useLoad } from "../../ui/hooks";
import { Heading } from "../../ui/layout";
import { Loaded, Problem } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";
import { JobState, titleOf } from "./jobs";
import { Losses } from "./losses";
import { JobProblem, Progress } from "./progress";
import { Result } from "./results";

function Details({ job, onChange }: { job: Job; onChange: () => void }) {
  const { id } = job;
  const action = useAction();
  const isAdmin = useIsAdmin();
  const remove = async () => {
    if (!(await confirmDeletion("this job", "Its result and its file go. A version that it trained stays.")))
      return;
    await api.delete("/v1/jobs/{id}", { id });
    go("#/jobs");
  };
  const actions = isActive(job) ? (
    <Button
      key="cancel"
      action={action}
      onRun={() => api.post("/v1/jobs/{id}/cancel", { id }).then(onChange)}
    >
      Cancel
    </Button>
  ) : (
    isAdmin && (
      <Button key="delete" action={action} onRun={remove} class="danger">
        Delete
      </Button>
    )
  );
  const note = (
    <>
      <JobState job={job} /> {[job.family, when(job.created_at)].filter(Boolean).join(" · ")}
    </>
  );
  const back = (
    <button type="button" onClick={() => history.back()}>
      Go back
    </button>
  );
  return (
    <>
      <Heading title={titleOf(job)} note={note} actions={actions} />
      <Problem error={action.error} />
      <JobProblem job={job} />
      {job.state === "failed" && <p>{back}</p>}
      {isActive(job) && <Progress job={job} />}
      <Result job={job} />
      <Losses id={id} />
    </>
  );
}

export function JobPage({ id }: { id: string }) {
  const loaded = useLoad(() => api.get("/v1/jobs/{id}", { id }), [], {
    every: (job) => (isActive(job) ? 0.4 : 0),
  });
  return <Loaded from={loaded}>{(job) => <Details job={job} onChange={loaded.reload} />}</Loaded>;
}
