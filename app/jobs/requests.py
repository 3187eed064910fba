"""The requests of the jobs that read a version."""

from typing import Literal

from pydantic import Field

from app.names import LIVE, AliasName, VersionNumber
from models.tasks.requests import DataRequest, JobRequest


class EvaluateRequest(DataRequest):
    version: VersionNumber | AliasName = LIVE


class CompareRequest(DataRequest):
    versions: list[VersionNumber | AliasName] = Field(min_length=2, max_length=2)


class ScoreRequest(EvaluateRequest):
    keep: list[str] = Field([], max_length=10_000)
    """Columns to carry through, such as an id."""
    format: Literal["csv", "parquet"] = "csv"
    threshold: float | None = Field(None, ge=0, le=1)


class DiagnoseRequest(JobRequest):
    version: VersionNumber | AliasName = LIVE
    baseline: float | None = Field(None, ge=0, le=1e100)
    """An error known to be reachable, such as a person's or a rival's: an RMSE, or for classes
    the share of wrong answers. Default: estimated."""
