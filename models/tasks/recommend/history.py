"""Events as arrays, and the joining of a user's uploaded events with their feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from models.arrays import Array
from models.tables.times import DAY
from models.tasks.recommend.clock import LAST_SECOND, Clock
from models.tasks.recommend.events import Event, NetFeedback
from models.tasks.recommend.scale import Role, Scale

#: An export may round times to days, or write them in any zone.
_EXPORT_TOLERANCE = 26 * 3600
_DTYPES = np.int32, np.uint8, np.float32, np.float32, np.uint32, np.uint32


class Events(NamedTuple):
    """`Scale.meaning` explains the roles, weights and amounts."""

    items: Array
    roles: Array
    weights: Array
    amounts: Array
    #: Seconds since 1970, or 0.
    times: Array
    #: Tells a user's baskets apart. 0 is none.
    baskets: Array

    @classmethod
    def of(cls, rows: Sequence[tuple[Any, ...]]) -> Events:
        columns = zip(*rows, strict=True) if rows else [()] * len(_DTYPES)
        return cls(*map(np.array, columns, _DTYPES, strict=True))

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Events:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Events:
        return Events(*[x[rows] for x in self])


NO_EVENTS = Events.of([])


def pair_keys(users: Array, items: Array) -> Array:
    """One number per pair, which sorts by user and then by item. Versions store these."""
    return np.asarray(users.astype(np.int64) << 32 | items)


@dataclass(frozen=True)
class EventLog:
    """The events of all users, ordered by user and then by time."""

    users: Array
    events: Events
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def sorted(cls, users: Array, events: Events, shape: tuple[int, int]) -> EventLog:
        order = np.argsort(users.astype(np.int64) << 32 | events.times, kind="stable")
        return cls(users[order], events.take(order), shape)

    def take(self, rows: Array) -> EventLog:
        """`rows` is a mask, or increasing."""
        if rows.dtype != bool and len(rows) == len(self):
            return self
        return EventLog(self.users[rows], self.events.take(rows), self.shape)

    @cached_property
    def starts(self) -> Array:
        return np.searchsorted(self.users, np.arange(self.shape[0] + 1, dtype=np.int32))

    def of_user(self, user: int) -> Events:
        return self.events.take(slice(self.starts[user], self.starts[user + 1]))

    def pair_keys(self) -> Array:
        return pair_keys(self.users, self.events.items)


def stored_events(history: Mapping[str, Array], scale: Scale) -> Events:
    """A version's events. Weights format 1 has only each pair's value."""
    # No list needs the baskets, so they are not stored.
    nothing = np.zeros(len(history["items"]), np.uint32)
    if "roles" in history:
        return Events._make(history.get(x, nothing) for x in Events._fields)
    values, places = np.unique_inverse(history["values"])
    distinct = Events.of([(0, *scale.meaning(None, x, None), 0, 0) for x in values.tolist()])
    return distinct.take(places)._replace(items=history["items"])


def with_feedback(
    uploaded: Events, net: NetFeedback, items: Mapping[str, int], scale: Scale, clock: Clock
) -> Events:
    """One user's events in order. Feedback on an item that `items` lacks is left out."""
    for name, at in net.retracted.items():
        # What happens after a retraction counts, also where it comes in an upload.
        may_be_later = clock["is_dated"] and at is not None and at < clock["uploaded_at"]
        is_later = may_be_later and uploaded.times > at
        uploaded = uploaded.take((uploaded.items != items.get(name, -1)) | is_later)
    rows, exported = [], _UploadMatcher(uploaded, scale, clock)
    after_upload = latest = clock["last_upload"] + 1.0
    for event in net.events:
        if (item := items.get(event.item)) is None:
            continue
        meaning = scale.meaning(event.type, event.value, event.quantity)
        if exported.has(item, *meaning, event):
            continue
        if event.time is not None:
            moment = event.time
        elif event.received is not None:
            is_older = clock["is_dated"] and event.received <= clock["uploaded_at"]
            moment = event.received if is_older else max(event.received, after_upload)
        else:
            moment = latest
        latest = max(latest, moment)
        basket = 0 if event.basket is None else crc32(event.basket.encode()) | 2**31
        rows.append((item, *meaning, int(min(max(moment, 1), LAST_SECOND)), basket))
    if not rows:
        return uploaded
    joined = Events.join([uploaded, Events.of(rows)])
    return joined.take(np.argsort(joined.times, kind="stable"))


class _UploadMatcher:
    """Finds feedback events that the upload has too. Each uploaded row matches one event."""

    def __init__(self, uploaded: Events, scale: Scale, clock: Clock) -> None:
        self._uploaded, self._clock = uploaded, clock
        # A row may be the sum of several events.
        self._adds_up = scale.values in ("counts", "quantities")
        self._used: dict[int, float] = {}

    @cached_property
    def _rows_by_item(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for row, item in enumerate(self._uploaded.items.tolist()):
            found.setdefault(item, []).append(row)
        return found

    def has(self, item: int, role: Role, weight: float, amount: float, event: Event) -> bool:
        uploaded, clock = self._uploaded, self._clock
        came_before = event.received is not None and event.received <= clock["uploaded_at"]
        moment = event.received if event.time is None else event.time
        may_be_replayed = clock["is_dated"] and (event.time or np.inf) < clock["last_upload"] + DAY
        # A later rating replaces an earlier one anyway.
        if role == Role.RATING or not (came_before or may_be_replayed):
            return False
        found = None
        for row in self._rows_by_item.get(item, ()):
            is_alike = uploaded.roles[row] == role and abs(uploaded.weights[row] - weight) < 1e-6
            room = uploaded.amounts[row] if self._adds_up else 1
            if not is_alike or self._used.get(row, 0) >= (room or 1):
                continue
            at = int(uploaded.times[row])
            gap = (moment or 0) - at if clock["is_dated"] else 0
            if abs(gap) < 1:
                found = row
                break
            is_that_day = at % DAY == 0 and 0 < gap < DAY and at + gap < clock["uploaded_at"]
            # The earliest, as the nearest may be the only one that a later event has.
            if found is None and (abs(gap) < _EXPORT_TOLERANCE if came_before else is_that_day):
                found = row
        if found is not None:
            self._used[found] = self._used.get(found, 0) + (amount if self._adds_up else 1)
        return found is not None
