"""What the routes of the prediction log take and answer."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from pydantic import Field

from app.datasets.options import ReadOptions
from app.db.paging import Paging
from app.names import Title, VersionNumber
from app.registry.records import MOST_LOG_DAYS
from models.metrics import Metrics
from models.shapes import Record, Strict
from models.tasks.breakdown import Label
from models.tasks.reports import Difference
from models.tasks.tabular.head import Head

State = Literal["ok", "worse", "unknown"]


class PerformanceQuery(Strict):
    days: int = Field(30, ge=1, le=MOST_LOG_DAYS)
    """Predictions of today and of so many days before it, in UTC."""
    by: Title | None = None
    """A field of the rows, by which each version's figures are broken down. For a recommender,
    `kind`."""
    version: VersionNumber | None = None
    """Only this version."""


class LogQuery(Paging):
    key: str | None = Field(None, max_length=1_000)
    version: VersionNumber | None = None
    """Only this version's rows, with those that it scored as a shadow."""


class Figures(Record):
    rows: int
    """Predictions with an outcome."""
    metrics: Metrics
    intervals: dict[str, tuple[float, float]]
    """95% intervals of `metrics`."""


class GroupFigures(Figures):
    value: Label | None = None
    """Null for a missing value, for a range, and for the rest."""
    range: tuple[Label, Label] | None = None
    """For numbers and dates: the least and the greatest."""
    is_rest: bool = False
    """All the values that have no group of their own."""
    state: State


class VersionPerformance(Figures):
    version: int
    predictions: int
    """Rows that it answered, with an outcome or without."""
    measured_rows: int
    """Fewer than `rows` where the figures are from an even sample."""
    expected: Metrics
    """What its report measured on held-out rows."""
    expected_intervals: dict[str, tuple[float, float]]
    state: State
    reason: str | None
    """Why the state is not `ok`."""
    groups: list[GroupFigures] | None = None
    """With `by`. Those that are worse come first, and `rows` counts the measured rows."""


class Period(Figures):
    start: date
    days: int
    version: int


class Trial(Record):
    alias: str
    kind: Literal["shadow", "canary"]
    version: int
    against: int
    since: datetime
    rows: int
    """The outcomes, or the lists, of `version` that were compared."""
    verdict: Literal["better", "worse", "same", "undecided"]
    """`same` means that the errors, or the click rates, differ by under 5%."""
    metric: str | None
    figures: Difference | None
    """`against` is the first, and `version` the second."""
    detail: str


class LogCounts(Record):
    rows: int
    """All that the log holds, of any day."""
    bytes: int
    dropped_rows: int
    """Answered but never logged, since the log was first turned on."""
    pending_outcomes: int
    """Stored, and not yet in these figures."""
    waiting_outcomes: int
    """Their keys are not in the log."""


class Performance(Record):
    model: str
    days: int
    versions: list[VersionPerformance]
    """The newest first."""
    periods: list[Period]
    comparisons: list[Trial]
    """Each shadow and canary, against the version of its alias."""
    log: LogCounts


class ListFigures(Record):
    lists: int
    clicks: int
    """Lists with a click."""
    conversions: int
    """Lists with a conversion that was not returned or taken back."""
    metrics: Metrics
    """`click_rate` and `conversion_rate`, as shares of `lists`."""
    intervals: dict[str, tuple[float, float]]
    """95% intervals of `metrics`, clustered by user."""


class ListGroup(ListFigures):
    value: str
    """The kind of list."""


class ListVersion(ListFigures):
    version: int | None
    """Null for lists from before the model's first version."""
    groups: list[ListGroup] | None = None
    """With `by=kind`."""


class ListPeriod(ListFigures):
    start: date
    days: int
    version: int | None


class ListPerformance(Record):
    model: str
    days: int
    versions: list[ListVersion]
    """The newest first."""
    periods: list[ListPeriod]
    comparisons: list[Trial]
    """Each canary, against the version of its alias."""


class LoggedRow(Record):
    key: str
    time: datetime
    version: int
    is_shadow: bool
    inputs: dict[str, Any]
    """The inputs as the version read them, and the row's other fields as text."""
    answer: dict[str, Any]
    actual: Label | list[str] | None


_OUTCOME = {
    "key": {"type": ["string", "integer"]},
    "actual": {"description": "A number, a class, or the list of the targets that hold."},
    "time": {"type": "string", "description": "When it became known. Default: now."},
}
#: The route reads its body as a file, so OpenAPI cannot learn this from a class.
OUTCOMES_SCHEMA = {
    "type": "object",
    "required": ["rows"],
    "properties": {
        "rows": {
            "type": "array",
            "items": {"type": "object", "required": ["key", "actual"], "properties": _OUTCOME},
        }
    },
}


@dataclass
class OutcomeFile:
    """What a parser process needs to read and store a file of outcomes."""

    model_id: str
    #: The log's key, and the API key whose quota the log counts against.
    key: str | None
    owner_id: str
    #: That of the live version.
    head: Head
    options: ReadOptions
    form_type: str | None


class OutcomesAccepted(Record):
    accepted: int = 0
    without_actual: int = 0
    """Rows that were passed over, as their outcome is blank."""
    warnings: list[str] = []
