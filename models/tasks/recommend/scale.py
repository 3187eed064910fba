"""What an event means: its role, its weight, and the scale of its rating."""

from enum import IntEnum
from typing import Literal

from models.errors import InputError
from models.shapes import Record
from models.tasks.recommend import event_types
from models.tasks.recommend.events import Event

FeedbackKind = Literal["ratings", "binary", "implicit"]
_LARGEST_COUNT = 1e12


class Role(IntEnum):
    """Versions store these numbers."""

    #: Interest short of a conversion, such as a view. The item stays new to the user.
    VIEW = 0
    CONVERSION = 1
    RETURN = 2
    RATING = 3


class Scale(Record):
    kind: FeedbackKind
    low: float
    high: float
    relevant_from: float
    """From this value on, an item counts as a hit in the ranking metrics."""
    values: Literal["ratings", "counts", "quantities", "weights"] | None = None
    """What the rating column was taken for. Counts add up to a liking. Quantities only net off
    against returns. Weights each stand for a type of event."""
    events: dict[str, float] = {}
    """The weight of each type of event. One below 0 is a return."""
    conversions: list[str] = []
    """The types after which an item is no longer new to the user."""

    def meaning(
        self, type_name: str | None, value: float | None, quantity: float | None
    ) -> tuple[Role, float, float]:
        """An event's role, its weight from 0 to 1, and its amount or rating."""
        if value is not None and self.kind != "implicit":
            # Feedback given under another version's scale may lie outside this one's.
            value = min(max(value, self.low), self.high)
            value = round(value) if self.kind == "binary" else value
            share = (value - self.low) / (self.high - self.low)
            # The lower half of the scale is dislike.
            return Role.RATING, share * share * (share >= 0.5), value
        role, weight = self._of_type(type_name)
        if self.values == "weights" and value is not None:
            if type_name is None:
                weight = min(abs(value) / max(self.events.values()), 1.0)
                role = Role.RETURN if value < 0 else Role(weight == 1)
            value = None
        amount = next((x for x in (quantity, value) if x is not None), 1.0)
        if role == Role.RETURN or (role == Role.CONVERSION and amount < 0):
            return Role.RETURN, 0.0, abs(amount)
        return role, weight * (amount > 0), max(amount, 0.0)

    def _of_type(self, name: str | None) -> tuple[Role, float]:
        if name is None:
            return Role.CONVERSION, 1.0
        if name in self.events:
            weight, top = self.events[name], max(self.events.values())
            converts = name in self.conversions
        else:
            weight, top = event_types.usual_weight(name), event_types.CONVERSION_WEIGHT
            converts = weight == top
        return (Role.RETURN, 0.0) if weight < 0 else (Role(converts), weight and weight / top)

    def interest(self, event: Event) -> float:
        """How much an event adds to an item's trend, from 0 to 1."""
        if event.kind != "rating":
            return 0.0
        return self.meaning(event.type, event.value, event.quantity)[1]

    def is_conversion(self, event: Event) -> bool:
        """Whether it is a purchase or the like, or a rating in the upper half."""
        role, weight, _ = self.meaning(event.type, event.value, event.quantity)
        return event.kind == "rating" and role != Role.VIEW and weight > 0

    def check_event(self, event: Event, place: str) -> None:
        if event.value is not None or (event.type is None and event.quantity is None):
            self.check(event.value, place)

    def check(self, value: float | None, place: str) -> None:
        if self.kind == "implicit":
            lowest = -_LARGEST_COUNT if self.values in ("quantities", "weights") else 0
            if value is None or lowest <= value <= _LARGEST_COUNT:
                return
            wanted = f"a count of {'at most 1e12' if lowest else '0 or more'}"
        elif self.kind == "binary":
            if value in (0, 1):
                return
            wanted = "0 or 1"
        else:
            if value is not None and self.low <= value <= self.high:
                return
            wanted = f"from {self.low:g} to {self.high:g}"
        given = "missing" if value is None else f"{value:g}"
        raise InputError(
            "rating_off_scale", f"{place}: the rating is {given}, and must be {wanted}."
        )
