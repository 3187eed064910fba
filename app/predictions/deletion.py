"""Delete logged rows by key.

A deletion is stored, with the hashes of its keys. It so reaches rows that were still on their way,
and `fitserve removals` can repeat it after a restore.
"""

import time
from collections.abc import Iterable

import numpy as np
import polars as pl

from app.db.database import Database
from app.db.schema import log_blocks
from app.predictions.blocks import Block, HashSet, Log, to_blocks
from app.predictions.frames import without
from app.predictions.keys import hash_keys


def record_deletion(database: Database, model_id: str, keys: list[str]) -> None:
    frame = pl.DataFrame({"hash": hash_keys(keys)}).with_columns(time=time.time_ns())
    with database.write() as connection:
        blocks = to_blocks(model_id, "deletion", frame, {"is_new": True})
        connection.execute(log_blocks.insert().execution_options(deletes=True), blocks)


def apply_deletions(log: Log, deletions: list[Block], blocks: Iterable[Block]) -> bool:
    """To the rows from before each deletion. Returns whether any block changed."""
    if not deletions:
        return False
    latest = max(x.last_at for x in deletions)
    if not (earlier := [x for x in blocks if x.first_at <= latest]):
        return False
    deleted = pl.concat(map(log.read, deletions)).group_by("hash").max().sort("hash")
    hashes, times, changed = deleted["hash"].to_numpy(), deleted["time"].to_numpy(), False
    for block, rows in log.find(earlier, HashSet(hashes)):
        frame = log.read(block)
        until = times[np.searchsorted(hashes, frame["hash"].to_numpy()[rows])]
        if len(rows := rows[frame["time"].to_numpy()[rows] <= until]):
            left = log.like(block, without(frame, rows))
            log.replace([block], left, is_labelled=block.kind == "labelled", deletes=True)
            changed = True
    return changed
