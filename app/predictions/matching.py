"""Give each outcome to its predictions.

A key has one outcome, the latest. It goes to each version's last prediction from before it arrived,
or if there is none at all, to the first one after. So a retried request counts once, and a key that
is predicted anew does not get the outcome of its last time.
"""

import time
from collections import defaultdict

import numpy as np
import polars as pl

from app.predictions.blocks import Block, HashSet, Log, NewBlock, to_blocks, up_to
from app.predictions.frames import stacked
from app.predictions.state import SECOND
from models.arrays import Array

#: A prediction is written within a second as a rule, and by a shadow some seconds later.
RECENT_TIME = 60 * SECOND
_MOST_OUTCOMES, _MOST_BYTES = 2**20, 2**27
_OUTCOME = ["actual", "known_at", "arrived_at"]
#: Logged rows by their version, and by whether a shadow scored them.
type _BySource = dict[tuple[int, bool], pl.DataFrame]


def recall_outcomes(log: Log, predictions: list[Block]) -> None:
    """Make the outcomes that these new predictions may belong to pending again."""
    if not (stored := log.blocks("waiting", "recent")):
        return
    keys = HashSet(np.concatenate([log.hashes(x) for x in predictions]))
    for block, rows in log.find(stored, keys):
        frame = log.read(block)
        pending = to_blocks(log.model_id, "pending", frame[rows], {"is_new": True})
        log.replace([block], [*pending, *log.like(block, _without(frame, rows))])


def _without(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    return frame[np.delete(np.arange(len(frame)), rows)]


def match_outcomes(log: Log) -> bool:
    """As many pending ones as fit in memory. Returns whether there were any."""
    logged = log.blocks("prediction")
    row_bytes = sum(x.unpacked_size for x in logged) / max(1, sum(x.rows for x in logged))
    most = max(1, min(_MOST_OUTCOMES, int(_MOST_BYTES / max(1, row_bytes))))
    if not (taken := up_to(log.blocks("pending"), most)):
        return False
    given = pl.concat(map(log.read, taken))
    left = log.like(taken[0], given[most:])
    outcomes = _latest(given[:most].rename({"time": "arrived_at"}))
    keys = HashSet(outcomes["hash"].to_numpy())
    earlier = list(log.find(log.blocks("labelled"), keys))
    held = [log.read(block, ["time", *_OUTCOME])[rows] for block, rows in earlier]
    # An outcome that is older than the one in place changes nothing.
    outcomes = _latest(pl.concat([outcomes, *(x.select(outcomes.columns) for x in held)]))
    labelled = _label(log, outcomes, keys)
    matched = pl.concat(
        [outcomes[:0].select("hash"), *(x.select("hash") for x in labelled.values())]
    )
    is_matched = outcomes["hash"].is_in(matched["hash"].implode())
    old, new = list[Block](), list[NewBlock]()
    for (block, rows), in_place in zip(earlier, held, strict=True):
        if len(outdated := rows[~_take_unchanged(block, in_place, labelled)]):
            old.append(block)
            new += log.like(block, _without(log.read(block), outdated))
        if sum(x["size"] for x in new) > _MOST_BYTES // 4:
            log.replace(old, new, is_labelled=True)
            old, new = [], []
    for (version, is_shadow), frame in labelled.items():
        labels = {"version": version, "is_shadow": is_shadow}
        new += to_blocks(log.model_id, "labelled", frame, labels)
    outcomes = outcomes.rename({"arrived_at": "time"})
    recent = outcomes.filter(is_matched, pl.col("time") > time.time_ns() - RECENT_TIME)
    others = to_blocks(log.model_id, "waiting", outcomes.filter(~is_matched))
    others += to_blocks(log.model_id, "recent", recent)
    log.replace([*old, *taken], [*new, *others, *left], is_labelled=bool(old or new))
    return True


def _latest(outcomes: pl.DataFrame) -> pl.DataFrame:
    return outcomes.sort("known_at", "arrived_at").unique("hash", keep="last")


def _closest(predictions: pl.DataFrame) -> pl.DataFrame:
    """For each key, the last from before its outcome, or else the first after."""
    if predictions["hash"].n_unique() == len(predictions):
        return predictions
    gap = pl.col("time") - pl.col("arrived_at")
    return predictions.sort(gap > 0, gap.abs()).unique("hash", keep="first")


def _label(log: Log, outcomes: pl.DataFrame, keys: HashSet) -> _BySource:
    outcomes = outcomes.sort("hash")
    hashes = outcomes["hash"].to_numpy()
    found: dict[tuple[int, bool], list[pl.DataFrame]] = defaultdict(list)
    for block, rows in log.find(log.blocks("prediction"), keys):
        frame = log.read(block)[rows]
        theirs = outcomes[np.searchsorted(hashes, frame["hash"].to_numpy())].select(_OUTCOME)
        frames = found[block.version, block.is_shadow]
        frames.append(frame.hstack(theirs))
        # Keys that are predicted again and again must not fill the memory.
        if sum(map(len, frames)) > 2 * len(outcomes):
            frames[:] = [_closest(stacked(frames))]
    labelled = {source: _closest(stacked(frames)) for source, frames in found.items()}
    is_after = pl.col("time") > pl.col("arrived_at")
    if len(labelled) > 1:
        before = pl.concat(x.filter(~is_after)["hash"] for x in labelled.values()).implode()
        has_earlier = is_after & pl.col("hash").is_in(before)
        labelled = {source: x.filter(~has_earlier) for source, x in labelled.items()}
    return labelled


def _take_unchanged(block: Block, in_place: pl.DataFrame, labelled: _BySource) -> Array:
    """Mark the rows that are labelled alike already, and take them out of `labelled`."""
    source, same = (block.version, block.is_shadow), ["hash", "time", *_OUTCOME]
    marks = np.zeros(len(in_place), bool)
    if source in labelled:
        alike = in_place.with_row_index().join(labelled[source].select(same), same, "semi")
        if len(alike):
            marks[alike["index"].to_numpy()] = True
            labelled[source] = labelled[source].join(alike, "hash", "anti")
    return marks
