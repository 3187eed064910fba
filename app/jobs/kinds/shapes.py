"""The request and the result of each kind of job. Train requests are the families' own."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.db.schema import JobState
from app.names import LIVE, AliasName, Name, Title, VersionNumber
from app.recommend.shapes import Id
from models.insight.diagnosis import Diagnosis
from models.shapes import Record
from models.synthetic.request import SyntheticRequest
from models.tasks.recommend.lists import Seen
from models.tasks.reports import BySplit, Check, Comparison, Evaluation, SplitReport
from models.tasks.requests import DataRequest, JobRequest, WeightedRequest


class EvaluateRequest(DataRequest, WeightedRequest):
    version: VersionNumber | AliasName = LIVE


class CompareRequest(DataRequest, WeightedRequest):
    versions: list[VersionNumber | AliasName] = Field(min_length=2, max_length=2)


class ScoreRequest(DataRequest):
    version: VersionNumber | AliasName = LIVE
    keep: list[str] = Field([], max_length=10_000)
    """Columns to carry through, such as an id."""
    format: Literal["csv", "parquet"] = "csv"
    threshold: float | None = Field(None, ge=0, le=1)
    interval: float | None = Field(None, gt=0, lt=1)
    """For a regression: add `interval_low` and `interval_high`, which hold this share of the
    actual values."""


class ListsRequest(JobRequest):
    """The options are those of GET /recommendations."""

    version: VersionNumber | AliasName = LIVE
    n: int = Field(10, ge=1, le=1_000)
    seen: Seen = "exclude"
    filter: list[str] = Field([], max_length=20)
    rules: Name | None = None
    fields: list[str] = Field([], max_length=200)
    users: list[Id] | None = Field(None, min_length=1, max_length=200_000)
    """Default: all who are in the version or have given feedback."""
    format: Literal["csv", "parquet"] = "csv"


class DiagnoseRequest(JobRequest):
    version: VersionNumber | AliasName = LIVE
    baseline: float | None = Field(None, ge=0, le=1e100)
    """An error known to be reachable, such as a person's or a rival's: an RMSE, or for classes
    the share of wrong answers, weighted by any `class_weight`. Default: estimated."""


class UploadResult(Record):
    dataset: str
    table: str
    """The field of the request that it is for."""
    state: Literal["taken", "held_back"]
    rows: int
    added: int
    replaced: int
    detail: str | None
    """Why it was held back."""


class HistoryResult(Record):
    dataset: str | None
    """Has the whole history, also the rows outside the window. Null for stored feedback alone."""
    rows: int
    """Those that the version was trained on."""
    kept: int
    """Rows of the history that stayed as they were."""
    added: int = 0
    replaced: int = 0
    """Rows that were corrected or newly labelled."""
    removed: int = 0
    """Rows that a whole export of their period no longer has."""
    outside_window: int = 0
    uploads: list[UploadResult] = []


class LogDatasetRequest(JobRequest):
    name: Title | None = None
    """Default: the model's name with `-log`."""
    only_with_outcomes: bool = False
    """Leave out the rows that have none yet, and give each key once."""
    with_answers: bool = False
    """Add the columns `predicted`, `predicted_by` and `predicted_at`. They are no features."""


class SynthesizeRequest(SyntheticRequest):
    name: Title | None = None
    """Of the dataset. Default: the model's name with `-synthetic`."""


class DatasetResult(Record):
    dataset: str
    rows: int
    warnings: list[str]


class TrainResult(Record):
    version: int
    live: bool
    """Whether `live` moved to this version."""
    metrics: BySplit
    baseline: BySplit
    metrics_describe: str
    split: SplitReport | None = None
    warnings: list[str]
    checks: list[Check]
    not_promoted: str | None
    """Why `live` stayed, where a promotion was asked for."""
    comparison: Comparison | None
    """For `if_better`: the live version first, and second a fit of the new one that has not seen
    the compared rows."""
    history: HistoryResult | None = None
    """For a schedule: what it made of the new uploads."""


class ScoreResult(Record):
    rows: int
    columns: list[str]
    bytes: int
    url: str
    warnings: list[str]


class CompareResult(Comparison):
    versions: list[int] = []
    """The first and the second."""
    warnings: list[str] = []


class DiagnoseResult(Diagnosis):
    warnings: list[str] = []


class JobError(Record):
    code: str
    detail: str


class JobOf[Result](Record):
    id: str
    kind: str
    state: JobState
    progress: float
    stage: str | None
    model: str
    family: str
    version: int | None
    """The version that was trained, or that the job reads."""
    result: Result | None
    error: JobError | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class TrainJob(JobOf[TrainResult]):
    kind: Literal["train"]


class EvaluateJob(JobOf[Evaluation]):
    kind: Literal["evaluate"]


class DiagnoseJob(JobOf[DiagnoseResult]):
    kind: Literal["diagnose"]


class CompareJob(JobOf[CompareResult]):
    kind: Literal["compare"]


class ScoreJob(JobOf[ScoreResult]):
    kind: Literal["score"]


class ListsJob(JobOf[ScoreResult]):
    kind: Literal["lists"]


class LogDatasetJob(JobOf[DatasetResult]):
    kind: Literal["log_dataset"]


class SynthesizeJob(JobOf[DatasetResult]):
    kind: Literal["synthesize"]


class TrialsJob(JobOf[None]):
    kind: Literal["trials"]
