"""Feedback rows as arrays of numbered users and items, one entry per pair."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from models.arrays import Array
from models.errors import InputError
from models.tables.table import Table


@dataclass(frozen=True)
class Interactions:
    users: Array
    items: Array
    values: Array
    #: Where the data has them.
    times: Array | None
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Any) -> Interactions:
        times = None if self.times is None else self.times[rows]
        users, items, values = self.users[rows], self.items[rows], self.values[rows]
        return Interactions(users, items, values, times, self.shape)

    def merged(self, add_up: bool) -> Interactions:
        """Ordered by user and item. Of a repeated pair the latest wins, or the counts add up."""
        pairs = self.users.astype(np.int64) * self.shape[1] + self.items
        times = self.times
        order = np.argsort(pairs, kind="stable") if times is None else np.lexsort((times, pairs))
        pairs = pairs[order]
        last = np.flatnonzero(np.diff(pairs, append=-1))
        merged = self.take(order[last])
        if add_up and len(last) < len(pairs):
            totals = np.add.reduceat(self.values[order], np.append(0, last[:-1] + 1))
            return replace(merged, values=totals)
        return merged

    def starts(self) -> Array:
        """For merged interactions: where each user's entries begin."""
        return np.searchsorted(self.users, np.arange(self.shape[0] + 1)).astype(np.int32)

    def matrix(self, values: Array) -> Any:
        """For merged interactions: users by items."""
        return csr_array((values, self.items, self.starts()), shape=self.shape)


def read_feedback(
    table: Table, user: str, item: str, rating: str | None, time: str | None = None
) -> pl.DataFrame:
    """The complete rows, as `user`, `item`, `value` and perhaps `time`."""
    columns = {
        "user": table.texts(user, verbatim=True).cast(pl.Categorical(pl.Categories.random())),
        "item": table.texts(item, verbatim=True).cast(pl.Categorical(pl.Categories.random())),
        "value": table.numeric(rating) if rating else np.ones(len(table)),
    }
    frame = pl.DataFrame(columns | ({"time": table.numeric(time)} if time else {}))
    frame = frame.drop_nulls().filter(pl.col("value").is_not_nan())
    if frame.is_empty():
        raise InputError("invalid_target", "No row has a user, an item and a rating.")
    return frame


def number_ids(ids: pl.Series, known: dict[str, int]) -> Array:
    """Each id's number in `known`, to which new ids are added, the commonest first."""
    codes = ids.to_physical().to_numpy()
    counts = np.bincount(codes)
    distinct = ids.unique()
    found = zip(distinct.to_physical().to_list(), distinct.to_list(), strict=True)
    numbers = np.zeros(len(counts), np.int32)
    for code, name in sorted(found, key=lambda pair: (-counts[pair[0]], pair[1])):
        numbers[code] = known.setdefault(name, len(known))
    return np.take(numbers, codes)
