"""The table of the kinds of job. Routes, OpenAPI and the child processes all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.jobs.kinds import shapes
from app.jobs.kinds.checks import SubmitChecks
from models.tasks.requests import JobRequest


@dataclass(frozen=True)
class JobKind:
    #: The job as the API shows it, with its typed result.
    job: type[shapes.JobOf[Any]]
    #: `module:function` in this folder, given a `JobContext`. API processes never import it.
    run: str
    #: Runs in the submitting transaction, and returns the job's family, task and version.
    check: Callable[[SubmitChecks, Any], dict[str, Any]]
    #: Whether it fits models, and so needs the libraries of its family.
    fits: bool = False
    #: With a request, the kind gets the route POST /v1/models/{model}/KIND.
    request: type[JobRequest] | None = None
    summary: str = ""
    #: In place of KIND in that route.
    path: str | None = None


KINDS = {
    "train": JobKind(shapes.TrainJob, "train:train", SubmitChecks.train, fits=True),
    "trials": JobKind(shapes.TrialsJob, "train:help_search", SubmitChecks.train, fits=True),
    "diagnose": JobKind(
        shapes.DiagnoseJob,
        "train:diagnose",
        SubmitChecks.diagnose,
        fits=True,
        request=shapes.DiagnoseRequest,
        summary="Tell bias from variance on the version's own data, and try the next steps.",
    ),
    "evaluate": JobKind(
        shapes.EvaluateJob,
        "evaluate:evaluate",
        SubmitChecks.evaluate,
        request=shapes.EvaluateRequest,
        summary="Score a version on a table that has its inputs and its target.",
    ),
    "compare": JobKind(
        shapes.CompareJob,
        "evaluate:compare_versions",
        SubmitChecks.compare,
        request=shapes.CompareRequest,
        summary="Score two versions on the rows of a table that neither learned from.",
    ),
    "score": JobKind(
        shapes.ScoreJob,
        "score:score",
        SubmitChecks.score,
        request=shapes.ScoreRequest,
        summary="Predict for a whole dataset. The file is then at `result.url`.",
    ),
    "lists": JobKind(
        shapes.ListsJob,
        "lists:write_lists",
        SubmitChecks.lists,
        request=shapes.ListsRequest,
        summary="Write a recommender's top items for every user. The file is then at `result.url`.",
    ),
    "log_dataset": JobKind(
        shapes.LogDatasetJob,
        "log_dataset:make_dataset",
        SubmitChecks.log_dataset,
        request=shapes.LogDatasetRequest,
        summary="Make a dataset of the logged rows, with their outcomes as the target.",
        path="log/dataset",
    ),
    "synthesize": JobKind(
        shapes.SynthesizeJob,
        "synthesize:synthesize",
        SubmitChecks.synthesize,
        request=shapes.SynthesizeRequest,
        summary="Draw labelled images from fonts into a dataset. The model need not exist yet.",
    ),
}
