"""Feedback events since the training data was uploaded, and their net effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from models.arrays import Array

Attributes = dict[str, Any]


class Event(NamedTuple):
    #: A `retract` takes back all that came before on the item, uploaded rows too. An `undo`
    #: takes back only events.
    kind: Literal["rating", "dismiss", "undo", "retract", "attributes"]
    item: str = ""
    #: A rating or a count. None is a plain choice.
    value: float | None = None
    attributes: Attributes | None = None
    #: Such as view or purchase. None is a rating or a plain choice.
    type: str | None = None
    #: Below 0 for a return.
    quantity: float | None = None
    basket: str | None = None
    #: In seconds since 1970: when it happened, if the sender said so, and when it was stored.
    time: float | None = None
    received: float | None = None


class LiveChoices(NamedTuple):
    """What users have chosen since a version was trained, oldest first, each pair once."""

    #: By the numbers of the `Recommender`.
    items: Array
    #: From `Scale.interest`.
    weights: Array
    #: In seconds since 1970.
    times: Array


class UserEvents(NamedTuple):
    """One user's events, oldest first."""

    events: Sequence[Event] = ()
    #: The id of the user's last erasure. A version that came before it must not know the user.
    erasure: str | None = None


@dataclass
class NetFeedback:
    """What is left of a user's events when later ones have taken back earlier ones."""

    #: Ratings and other choices, in the order in which they came.
    events: list[Event] = field(default_factory=list)
    dismissed: set[str] = field(default_factory=set)
    #: Items whose uploaded rows are taken back too, each with when that was asked.
    retracted: dict[str, float | None] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def of(cls, events: Sequence[Event]) -> NetFeedback:
        net, taken_back = cls(), set()
        for event in reversed(events):
            if event.kind == "attributes":
                net.attributes = (event.attributes or {}) | net.attributes
            elif event.kind in ("undo", "retract"):
                taken_back.add(event.item)
                if event.kind == "retract":
                    net.retracted.setdefault(event.item, event.received)
            elif event.item in taken_back:
                continue
            elif event.kind == "dismiss":
                net.dismissed.add(event.item)
            else:
                net.events.append(event)
        net.events.reverse()
        return net


@dataclass
class FeedbackUpdates:
    """Everything that a model has been told beside its datasets. Training includes it."""

    events: Mapping[str, Sequence[Event]] = field(default_factory=dict)
    items: Mapping[str, Attributes] = field(default_factory=dict)
    #: The id of each erased user's last erasure, by the plain spelling of the user.
    erasures: Mapping[str, str] = field(default_factory=dict)
    #: The model's counter, as far as `events` reach.
    number: int = 0
    #: When the request's `dataset` was stored, in seconds since 1970. It may repeat earlier events.
    uploaded_at: float = 0.0
