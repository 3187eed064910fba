"""Read the attributes of items or users for a training."""

from collections.abc import Mapping

import polars as pl

from models.errors import InputError, quote
from models.tables.table import Table
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.requests import RecommendRequest


def read_attributes(
    request: RecommendRequest,
    side: str,
    table: Table | None,
    known: dict[str, int],
    patches: Mapping[str, Attributes],
) -> AttributeTable:
    """Ids that only have attributes are added to `known`."""
    records: dict[int, Attributes] = {}
    if table is not None:
        column = request.id_column(table.profile, side)
        ids: pl.Series = table.texts(column, verbatim=True)
        if len(repeated := ids.filter(ids.is_duplicated()).drop_nulls()):
            raise InputError(
                "duplicate_id",
                f"The {side} {quote(repeated[0])} has several rows in `{side}s`. Keep one of them.",
            )
        for name, record in zip(ids, table.records(), strict=True):
            if name is not None:
                del record[column]
                records[known.setdefault(name, len(known))] = record
    changes = {known.setdefault(name, len(known)): patch for name, patch in patches.items()}
    return AttributeTable({}, 0).updated(records, len(known)).updated(changes, len(known))
