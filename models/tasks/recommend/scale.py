"""What a feedback value means: its kind, its range, and how much liking it shows."""

from typing import Literal

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.shapes import Record
from models.tasks.recommend.events import Event

FeedbackKind = Literal["ratings", "binary", "implicit"]
_LARGEST_COUNT = 1e12


class Scale(Record):
    kind: FeedbackKind
    low: float
    high: float
    relevant_from: float
    """From this value on, an item counts as a hit in the ranking metrics."""

    def likes(self, values: Array) -> Array:
        """The weight with which each item pulls in its like. NaN is a choice without a rating."""
        if self.kind == "implicit":
            return np.asarray(np.log2(1 + np.nan_to_num(values, nan=1).clip(0)), np.float32)
        share = np.fmin((values - np.float32(self.low)) / np.float32(self.high - self.low), 1)
        # The lower half of the scale is dislike.
        return np.asarray(share * share * (share >= 0.5), np.float32)

    def interest(self, event: Event) -> float:
        """How much an event adds to an item's trend, from 0 to 1."""
        if event.kind != "rating" or (event.quantity or 0) < 0:
            return 0.0
        return min(float(self.likes(np.array([event.value], np.float32))[0]), 1.0)

    def is_conversion(self, event: Event) -> bool:
        """Whether it is a purchase or the like, after which the item is not new to the user."""
        return self.interest(event) > 0 and event.type in (None, "purchase")

    def check_event(self, event: Event, place: str) -> None:
        if event.type is None or event.value is not None:
            self.check(event.value, place)

    def check(self, value: float | None, place: str) -> None:
        if self.kind == "implicit":
            fits, wanted = value is None or 0 <= value <= _LARGEST_COUNT, "a count of 0 or more"
        elif self.kind == "binary":
            fits, wanted = value in (0, 1), "0 or 1"
        else:
            fits = value is not None and self.low <= value <= self.high
            wanted = f"from {self.low:g} to {self.high:g}"
        if not fits:
            given = "missing" if value is None else f"{value:g}"
            raise InputError(
                "rating_off_scale", f"{place}: the rating is {given}, and must be {wanted}."
            )
