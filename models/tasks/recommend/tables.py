"""Read a table of events, and number its users and items."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.table import Table
from models.tasks.recommend.history import Events
from models.tasks.recommend.scale import Scale

#: The fields of a train request that name columns.
ROLES = ("user", "item", "rating", "event", "quantity", "time", "basket")
_MOST_TYPES = 200
LOG_SCHEMA = {
    "user": pl.String,
    "item": pl.String,
    "type": pl.String,
    "value": pl.Float64,
    "quantity": pl.Float64,
}


def read_log(table: Table, columns: Mapping[str, str | None]) -> pl.DataFrame:
    """The complete rows, with the columns of `LOG_SCHEMA`, and any `time` and `basket`."""

    def texts(role: str) -> pl.Series | None:
        if (name := columns.get(role)) is None:
            return None
        found = table.texts(name, verbatim=True)
        found = found.str.to_lowercase() if role == "event" else found
        return found.cast(pl.Categorical(pl.Categories.random()))

    def numbers(role: str) -> pl.Series | None:
        name = columns.get(role)
        return pl.Series(table.numeric(name), nan_to_null=True) if name else None

    read = {"user": texts("user"), "item": texts("item"), "type": texts("event")}
    read |= {"value": numbers("rating"), "quantity": numbers("quantity")}
    read |= {"time": numbers("time"), "basket": texts("basket")}
    log = pl.DataFrame({name: x for name, x in read.items() if x is not None})
    said = [pl.col(x).is_not_null() for x in ("type", "value", "quantity") if x in log.columns]
    # In a log of purchases alone, a row without a quantity is one unit.
    is_complete = pl.any_horizontal(said) if {"type", "value"} & {*log.columns} else True
    log = log.drop_nulls(["user", "item"]).filter(is_complete)
    if log.is_empty():
        raise InputError("invalid_target", "No row has a user, an item and a rating or an event.")
    absent = {x: pl.lit(None, kind) for x, kind in LOG_SCHEMA.items() if x not in log.columns}
    log = log.with_columns(**absent)
    if (types := log["type"].n_unique()) > _MOST_TYPES:
        raise InputError(
            "invalid_request",
            f"`event` names a column of types such as view and purchase, and "
            f"{quote(columns['event'])} has {types:,} different values.",
        )
    return log


def as_events(log: pl.DataFrame, items: Array, seconds: Array, scale: Scale) -> Events:
    """In the table's order."""
    said = log.select(pl.col("type").cast(pl.String), "value", "quantity")
    distinct = said.unique()
    meanings = np.array([scale.meaning(*row) for row in distinct.iter_rows()]).T.clip(-1e30, 1e30)
    numbered = distinct.with_row_index()
    joined = said.join(numbered, said.columns, "left", nulls_equal=True, maintain_order="left")
    rows = joined["index"].to_numpy()
    roles, weights, amounts = (
        x.astype(kind)[rows]
        for x, kind in zip(meanings, (np.uint8, np.float32, np.float32), strict=True)
    )
    baskets = np.zeros(len(log), np.uint32)
    if "basket" in log.columns:
        baskets = (log["basket"].to_physical() + 1).fill_null(0).to_numpy().astype(np.uint32)
    return Events(items, roles, weights, amounts, seconds, baskets)


def number_ids(ids: pl.Series, known: dict[str, int], others: pl.Series | None = None) -> Array:
    """Each id's number in `known`, to which new ids are added, the commonest first.

    `others` are numbered too, and count toward how common an id is.
    """
    distinct = ids.rename("id").value_counts(name="count")
    counts = distinct.cast({"id": pl.String})
    if others is not None:
        both = pl.concat([counts, others.rename("id").value_counts(name="count")])
        counts = both.group_by("id").agg(pl.col("count").sum())
    for name in counts.sort("count", "id", descending=[True, False])["id"].to_list():
        known.setdefault(name, len(known))
    if ids.is_empty():
        return np.zeros(0, np.int32)
    codes = distinct["id"].to_physical().to_numpy()
    numbers = np.zeros(codes.max() + 1, np.int32)
    numbers[codes] = [known[name] for name in distinct["id"].to_list()]
    return np.take(numbers, ids.to_physical().to_numpy())
