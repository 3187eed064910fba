"""Read the attributes of items or users for a training."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.columns import Column
from models.tables.table import Table
from models.tasks.recommend.attribute_types import BLANK
from models.tasks.recommend.attribute_values import DistinctValues
from models.tasks.recommend.attributes import Attribute, AttributeTable
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.requests import RecommendRequest


def table_ids(request: RecommendRequest, side: str, table: Table) -> pl.Series:
    """Under the name of their column. A row without one has null."""
    column = request.id_column(table.profile, side)
    return table.texts(column, verbatim=True).alias(column)


def read_attributes(
    request: RecommendRequest,
    side: str,
    table: Table | None,
    known: dict[str, int],
    patches: Mapping[str, Attributes],
) -> AttributeTable:
    """Ids that only have attributes are added to `known`."""
    columns = {}
    if table is not None:
        ids = table_ids(request, side, table)
        if len(repeated := ids.filter(ids.is_duplicated()).drop_nulls()):
            raise InputError(
                "duplicate_id",
                f"The {side} {quote(repeated[0])} has several rows in `{side}s`. Keep one of them.",
            )
        named = Table(table.frame.filter(ids.is_not_null()), table.profile)
        numbers = [known.setdefault(x, len(known)) for x in ids.drop_nulls().to_list()]
        rows, names = np.array(numbers, np.int64), table.frame.drop(ids.name).columns
        columns = {name: _read_column(named, name, rows, len(known)) for name in names}
    attributes = AttributeTable(columns, len(known))
    if side == "user":
        # Null clears a user's attribute, as it does in a request for a list.
        patches = {
            user: {name: BLANK if x is None else x for name, x in patch.items()}
            for user, patch in patches.items()
        }
    changes = {known.setdefault(name, len(known)): patch for name, patch in patches.items()}
    return attributes.updated(changes, len(known))


def _read_column(table: Table, name: str, rows: Array, size: int) -> Attribute:
    """Only the first row with each value is read as JSON."""
    cells = table.frame[name].alias("cell").to_frame().with_row_index()
    firsts, places = np.unique_inverse(cells.select(pl.min("index").over("cell")).to_series())
    values = Table(table.frame.select(pl.col(name).gather(firsts)), table.profile).json_values(name)
    # Two spellings may be one value.
    distinct = {None: 0}
    codes = np.zeros(size, np.int32)
    codes[rows] = np.array([distinct.setdefault(x, len(distinct)) for x in values], int)[places]
    column = Column(**table.profile.column(name).description()) if len(distinct) > 1 else None
    return Attribute(DistinctValues(list(distinct)), codes, codes, column)
