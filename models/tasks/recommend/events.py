"""Feedback events since the training data was uploaded, and their net effect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Attributes = dict[str, Any]


class Event(NamedTuple):
    kind: Literal["rating", "dismiss", "undo", "attributes"]
    item: str = ""
    #: A rating or a count. None is a plain choice.
    value: float | None = None
    attributes: Attributes | None = None


class UserEvents(NamedTuple):
    """One user's events, oldest first."""

    events: Sequence[Event] = ()
    #: The id of the user's last erasure. A version that came before it must not know the user.
    erasure: str | None = None


@dataclass
class NetFeedback:
    """What is left of a user's events when later ones have replaced or undone earlier ones."""

    values: dict[str, float | None] = field(default_factory=dict)
    dismissed: set[str] = field(default_factory=set)
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def of(cls, events: Iterable[Event], add_up: bool) -> NetFeedback:
        net = cls()
        values = net.values
        for kind, item, value, attributes in events:
            if kind == "rating" and add_up:
                values[item] = (values.get(item) or 0.0) + (1.0 if value is None else value)
            elif kind == "rating":
                values[item] = value
            elif kind == "dismiss":
                net.dismissed.add(item)
            elif kind == "undo":
                values.pop(item, None)
                net.dismissed.discard(item)
            else:
                net.attributes |= attributes or {}
        return net


@dataclass
class FeedbackUpdates:
    """Everything that a model has been told beside its datasets. Training includes it."""

    events: Mapping[str, Sequence[Event]] = field(default_factory=dict)
    items: Mapping[str, Attributes] = field(default_factory=dict)
    #: The id of each erased user's last erasure, by the plain spelling of the user.
    erasures: Mapping[str, str] = field(default_factory=dict)
