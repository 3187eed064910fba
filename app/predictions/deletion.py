"""Delete logged rows by key.

A deletion is stored, with the hashes of its keys. It so reaches rows that were still on their way,
and `fitserve removals` can repeat it after a restore.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.db.schema import log_blocks
from app.predictions.blocks import Block, HashSet, Log, to_blocks

#: In place of a key's hash.
EVERY_KEY = 0


def record_deletion(connection: sa.Connection, model_id: str, times: dict[int, int]) -> None:
    """`times` maps a key's hash to the time up to which its rows are deleted."""
    frame = pl.DataFrame(
        {"hash": pl.Series(list(times), dtype=pl.UInt64), "time": list(times.values())}
    )
    blocks = to_blocks(model_id, "deletion", frame, {"is_new": True})
    connection.execute(log_blocks.insert().execution_options(deletes=True), blocks)


def deletion_times(log: Log, deletions: Iterable[Block]) -> dict[int, int]:
    """As `record_deletion` takes them."""
    pairs = (pair for block in deletions for pair in log.read(block).iter_rows())
    return dict(sorted(pairs, key=lambda pair: pair[1]))


def apply_deletions(log: Log, deletions: list[Block], blocks: list[Block]) -> bool:
    """Returns whether any block changed."""
    first = min((x.first_at for x in blocks), default=np.inf)
    if not (times := deletion_times(log, (x for x in deletions if x.last_at >= first))):
        return False
    latest, all_until = max(times.values()), times.get(EVERY_KEY, 0)
    keys, changed = HashSet(np.fromiter(times, np.uint64)), False
    for block in blocks:
        is_labelled = block.kind == "labelled"
        if block.last_at <= all_until:
            log.replace([block], [], is_labelled)
            changed = True
        elif block.first_at <= latest and (
            block.first_at <= all_until or len(keys.find(log.hashes(block)))
        ):
            frame = log.read(block)
            until = pl.Series([times.get(x, 0) for x in frame["hash"].to_list()])
            left = frame.filter(pl.col("time") > until.clip(all_until))
            if len(left) < len(frame):
                log.replace([block], log.replacements(block, left), is_labelled, deletes=True)
                changed = True
    return changed
