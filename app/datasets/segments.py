"""A segment is the stored rows of one file, and names the segment whose rows come before them.

A dataset points to its last segment. So an append adds one row here, however long its chain is.
"""

from collections import Counter
from graphlib import TopologicalSorter
from typing import Any

import sqlalchemy as sa

from app.db import blobs, schema
from app.db.database import Database
from app.db.schema import datasets, segments


def chain_query(last: str, from_summary: bool = False) -> sa.CTE:
    """A recursive query for a chain's segments, each with its `distance` from the last.

    With `from_summary` it stops at the newest segment that has a summary.
    """
    start = sa.select(segments, sa.literal_column("0").label("distance"))
    chain = start.where(segments.c.blob_id == last).cte("chain", recursive=True)
    earlier = sa.select(segments, chain.c.distance + 1).where(
        segments.c.blob_id == chain.c.previous
    )
    return chain.union_all(earlier.where(~chain.c.has_summary) if from_summary else earlier)


def read_chain(
    connection: sa.Connection, last: str, from_summary: bool = False
) -> list[sa.Row[Any]]:
    """In the order of their rows, each with the `part_sizes` of its blob."""
    chain = chain_query(last, from_summary)
    query = sa.select(chain, schema.blobs.c.part_sizes).where(schema.blobs.c.id == chain.c.blob_id)
    return list(connection.execute(query.order_by(chain.c.distance.desc())))


def datasets_holding(dataset_id: str) -> sa.Select[str]:
    """The ids of this dataset and of all that begin with its rows."""
    start = sa.select(datasets.c.blob_id).where(datasets.c.id == dataset_id)
    found = start.cte("later", recursive=True)
    found = found.union_all(
        sa.select(segments.c.blob_id).where(segments.c.previous == found.c.blob_id)
    )
    return sa.select(datasets.c.id).where(datasets.c.blob_id == found.c.blob_id)


def holders(database: Database) -> dict[str, tuple[sa.Row[Any], int]]:
    """By blob: the first dataset that has the segment's rows, and how many others have them."""
    query = sa.select(segments.c.blob_id, segments.c.previous, datasets.c.id, datasets.c.name)
    query = query.outerjoin(datasets, datasets.c.blob_id == segments.c.blob_id)
    rows = {x.blob_id: x for x in database.query(query)}
    first = {blob_id: x for blob_id, x in rows.items() if x.id is not None}
    counts = Counter(first.keys())
    order = TopologicalSorter({blob_id: filter(None, [x.previous]) for blob_id, x in rows.items()})
    for blob_id in reversed(list(order.static_order())):
        if previous := rows[blob_id].previous:
            first.setdefault(previous, first[blob_id])
            counts[previous] += counts[blob_id]
    return {blob_id: (x, counts[blob_id] - 1) for blob_id, x in first.items()}


def release_unused(connection: sa.Connection, last: str) -> None:
    """Free a deleted dataset's segments, back to the first that another dataset needs."""
    following = segments.alias()
    is_needed = sa.exists().where(datasets.c.blob_id == segments.c.blob_id)
    is_followed = sa.exists().where(following.c.previous == segments.c.blob_id)
    unused = segments.delete().where(~is_needed, ~is_followed).returning(segments.c.previous)
    while freed := connection.execute(unused.where(segments.c.blob_id == last)).first():
        blobs.release(connection, [last])
        last = freed.previous
