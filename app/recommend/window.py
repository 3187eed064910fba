"""A sliding window over the events since a version's training, netted into choices."""

from collections.abc import Iterable
from functools import cache
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import feedback
from app.recommend.log import numbered_events
from app.registry.records import last_erasures
from models.arrays import Array
from models.tasks.recommend.events import Event, LiveChoices
from models.tasks.recommend.ids import spellings
from models.tasks.recommend.scale import Role, Scale

SIZE = 200_000
#: A sort key packs the user, the item and the position into an int64, with so many bits each.
_BITS = 21
#: Quantities are whole thousandths, so that their sums are exact.
_UNIT, _LARGEST_QUANTITY = 1_000, 1e9


class _Events(NamedTuple):
    """In the order of their numbers."""

    numbers: Array
    users: Array
    items: Array
    weights: Array
    times: Array
    #: What was bought, or below 0 returned.
    quantities: Array
    takes_back: Array

    def take(self, rows: Array | slice) -> _Events:
        return _Events(*(column[rows] for column in self))


_TYPES = (np.int64, np.int32, np.int32, np.float32, np.float64, np.int64, np.bool_)
_NO_EVENTS = _Events(*(np.zeros(0, x) for x in _TYPES))


class Window:
    """Its results depend only on the stored events, so all processes agree. Not thread-safe."""

    def __init__(self, model_id: str, model: str, scale: Scale, after: int, size: int = SIZE):
        self._model_id, self._model, self._scale, self._after = model_id, model, scale, after
        #: It holds more than it uses, to answer for an earlier number too.
        self._size, self._held = size, size + size // 4
        self._clear()

    def _clear(self) -> None:
        #: The model's counter, as far as it has been read.
        self.number = self._after
        self._events, self._has_all = _NO_EVENTS, True
        self._users: dict[str, int] = {}
        #: Each item's code. It only grows, until it is replaced.
        self.items: dict[str, int] = {}

    def catch_up(self, database: Database, number: int, last_erasure: int) -> None:
        if number <= self.number:
            return
        with database.read() as connection:
            if last_erasure > self.number and self._users:
                self._drop_erased(connection)
            which = [
                feedback.c.model_id == self._model_id,
                feedback.c.kind != "attributes",
                feedback.c.number <= number,
            ]
            after = self.number
            if number - after > self._held:
                database.allow_long(connection)
                latest = sa.select(feedback.c.number).where(*which, feedback.c.number > after)
                latest = latest.order_by(feedback.c.number.desc()).offset(self._held).limit(1)
                after = connection.scalar(latest) or after
            rows = numbered_events(connection, *which, feedback.c.number > after)
            parts = [self._encode(x) for x in batched(rows, 10_000, strict=False)]
        self._events = _Events(*map(np.concatenate, zip(self._events, *parts, strict=True)))
        self._has_all &= after == self.number
        self.number = number
        if len(self._events.numbers) > self._held + self._size // 10:
            self._has_all = False
            self._keep(slice(-self._held, None))

    def _encode(self, rows: Iterable[tuple[int, str, Event]]) -> _Events:
        users, items, scale = self._users, self.items, self._scale

        @cache
        def effect(name: str | None, value: float | None, count: float | None) -> tuple[float, int]:
            role, weight, amount = scale.meaning(name, value, count)
            sign = (role == Role.CONVERSION) - (role == Role.RETURN)
            return weight, sign * round(min(amount, _LARGEST_QUANTITY) * _UNIT)

        def encode(number: int, user: str, x: Event) -> tuple[float, ...]:
            weight, quantity = effect(x.type, x.value, x.quantity) if x.kind == "rating" else (0, 0)
            codes = users.setdefault(user, len(users)), items.setdefault(x.item, len(items))
            # A sender's clock may be ahead, and nothing happens after its arrival.
            time = x.received or 0.0
            time = time if x.time is None else min(x.time, time)
            return number, *codes, weight, time, quantity, x.kind in ("undo", "retract")

        columns = zip(*(encode(*row) for row in rows), strict=True)
        return _Events(*map(np.array, columns, _TYPES, strict=True))

    def _drop_erased(self, connection: sa.Connection) -> None:
        erased = map(spellings, last_erasures(connection, self._model, self.number))
        if not (users := [x for x in chain.from_iterable(erased) if x in self._users]):
            return
        # An erasure that is applied again spares the feedback that came after its first time.
        left = sa.select(feedback.c.number).filter_by(model_id=self._model_id)
        spared = [
            number
            for some in batched(users, 5_000, strict=False)
            for number in connection.scalars(left.where(feedback.c.user.in_(some)))
        ]
        is_erased = np.isin(self._events.users, [self._users[x] for x in users])
        self._keep(~is_erased | np.isin(self._events.numbers, spared))
        if not self._has_all and len(self._events.numbers) < self._size:
            self._clear()

    def _keep(self, rows: Array | slice) -> None:
        events = self._events.take(rows)
        self._users, users = _renumbered(self._users, events.users)
        self.items, items = _renumbered(self.items, events.items)
        self._events = events._replace(users=users, items=items)

    def choices(self, number: int) -> tuple[LiveChoices, Array]:
        """As of a number, with items as codes. Also each choice's first position in the window."""
        end = int(np.searchsorted(self._events.numbers, number, "right"))
        events = self._events.take(slice(max(end - self._size, 0), end))
        pairs = events.users.astype(np.int64) << _BITS | events.items
        keys = np.sort(pairs << _BITS | np.arange(len(pairs)))
        rows, pairs = keys & (2**_BITS - 1), keys >> _BITS
        if events.takes_back.any():
            rows, pairs = _after_last(events.takes_back[rows], rows, pairs)
        if (events.quantities < 0).any():
            rows, pairs = _after_last(_returns_all(events.quantities[rows], pairs), rows, pairs)
        chosen = events.weights[rows] > 0
        rows, starts = rows[chosen], _starts(pairs[chosen])
        firsts = rows[starts]
        weights = np.maximum.reduceat(events.weights[rows], starts)
        times = np.maximum.reduceat(events.times[rows], starts)
        # Codes differ between processes, so positions settle ties. Placing is faster than sorting.
        by_position = np.full(len(events.numbers), -1)
        by_position[firsts] = np.arange(len(firsts))
        order = by_position[by_position >= 0]
        order = order[np.argsort(times[order], kind="stable")]
        return LiveChoices(events.items[firsts[order]], weights[order], times[order]), firsts[order]


def _renumbered(codes: dict[str, int], used: Array) -> tuple[dict[str, int], Array]:
    names, (kept, renumbered) = list(codes), np.unique(used, return_inverse=True)
    return {names[x]: i for i, x in enumerate(kept.tolist())}, renumbered.astype(np.int32)


def _starts(pairs: Array) -> Array:
    """Where each pair's run begins."""
    return np.flatnonzero(np.diff(pairs, prepend=-1))


def _per_row(values: Array, starts: Array, rows: int) -> Array:
    return np.repeat(values, np.diff(starts, append=rows))


def _after_last(marked: Array, rows: Array, pairs: Array) -> tuple[Array, Array]:
    """For each (user, item) pair, keep the rows after its last marked one."""
    starts = _starts(pairs)
    last = np.maximum.reduceat(np.where(marked, rows, -1), starts)
    kept = rows > _per_row(last, starts, len(rows))
    return rows[kept], pairs[kept]


def _returns_all(quantities: Array, pairs: Array) -> Array:
    """Marks, among others, each pair's last return that leaves the user with nothing.

    A balance that cannot fall below 0 is last 0 where the plain running sum is lowest.
    """
    starts, sums = _starts(pairs), np.cumsum(quantities)
    sums -= _per_row((sums - quantities)[starts], starts, len(sums))
    lowest = np.minimum.reduceat(sums, starts).clip(max=0)
    return np.asarray((quantities < 0) & (sums == _per_row(lowest, starts, len(sums))))
