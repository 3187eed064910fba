"""What a schedule hands to the training job that it starts."""

from pydantic import BaseModel

from app.jobs.kinds.shapes import HistoryResult
from models.retraining.uploads import Upload

#: The error of a job that had nothing to train on but uploads that it held back.
HELD_BACK = "held_back"
#: That of one that found no new row in the prediction log.
NOTHING_NEW = "nothing_new"


def history_name(model: str) -> str:
    """Of the datasets in which a model's schedule keeps its rows."""
    return f"{model}-history"


class ScheduleRun(BaseModel):
    #: The live version, whose request is repeated.
    version: int
    #: The dataset to go on from, and when its rows came. None trains on stored feedback alone.
    history: str | None
    arrivals: list[tuple[int, float]] | None
    #: Whether the history starts anew, with uploads after the dataset `since`.
    restarts: bool
    since: str | None
    uploads: list[Upload]
    keep_history: bool
    window_days: float | None
    #: Whether there is a reason to train even if no upload is taken.
    has_news: bool
    #: Whether the schedule runs on decay, and the live version has that alert.
    has_decayed: bool = False
    #: Set by the job, once the history is stored.
    result: HistoryResult | None = None
    warnings: list[str] = []
