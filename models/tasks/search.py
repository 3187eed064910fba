"""The `search` of a train request, and its leaderboard."""

from math import prod
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from models.shapes import Record, Strict

_MOST_TRIALS = 1_000


_Values = Annotated[list[Any], Field(min_length=1, max_length=_MOST_TRIALS)]


class Range(Strict):
    low: int | float
    high: int | float
    log: bool = False
    """Spread the trials evenly over orders of magnitude."""
    whole: bool | None = None
    """Try whole numbers alone. Default: where the param takes no others."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not -1e18 < self.low < self.high < 1e18 or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and above 0 with log")
        return self


class Search(Strict):
    params: dict[str, _Values | Range] = Field(min_length=1)
    """For each param to vary, a list of values or a range."""
    trials: int | None = Field(None, ge=1, le=_MOST_TRIALS)
    """Default: a whole grid, or 20, or with `seconds` as many as fit."""
    seconds: float | None = Field(None, gt=0)
    """No trial starts later than this."""
    metric: str | None = None
    """The validation metric that decides. Default: the task's `objective`."""

    @property
    def grid_size(self) -> int | None:
        lists = [values for values in self.params.values() if isinstance(values, list)]
        return prod(map(len, lists)) if len(lists) == len(self.params) else None

    @property
    def most_trials(self) -> int:
        usual = _MOST_TRIALS if self.seconds or self.grid_size else 20
        return min(self.trials or usual, self.grid_size or _MOST_TRIALS)


class Trial(Record):
    number: int
    params: dict[str, Any]
    """Those that the search varied."""
    validation: dict[str, float | None] | None
    error: str | None
    seconds: float
    job: str
    """The job that ran it: the search itself, or one that helped on another worker."""


class Leaderboard(Record):
    metric: str
    trials: list[Trial]
    """The best first."""
