"""Give each outcome to its predictions.

A key has one outcome, the latest. It goes to each version's last prediction from before it arrived,
or if there is none at all, to the first one after. So a retried request counts once, and a key that
is predicted anew does not get the outcome of its last time.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from app.predictions.blocks import Block, HashSet, Log, NewBlock, take_blocks, to_blocks
from app.predictions.frames import concat_frames
from models.arrays import Array

_MOST_OUTCOMES, _MOST_BYTES = 2**20, 2**27
_OUTCOME = ["actual", "known_at", "arrived_at"]
#: A version, and whether it scored the rows as a shadow.
type _Source = tuple[int, bool]
type _BySource = dict[_Source, pl.DataFrame]


def _source(block: Block) -> _Source:
    return block.version, block.is_shadow


def requeue_outcomes(log: Log, predictions: list[Block]) -> None:
    """Make the outcomes that these new predictions may belong to pending again."""
    if not (stored := log.blocks("waiting", "recent")):
        return
    keys = HashSet(np.concatenate([log.hashes(x) for x in predictions]))
    for block, rows in log.find(stored, keys):
        frame = log.read(block)
        pending = to_blocks(log.model_id, "pending", frame[rows], {"is_new": True})
        log.replace([block], [*pending, *log.replacements(block, _without(frame, rows))])


def _without(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    return frame[np.delete(np.arange(len(frame)), rows)]


def match_outcomes(log: Log) -> bool:
    """As many pending ones as fit in memory. Returns whether there were any."""
    logged = log.blocks("prediction")
    row_bytes = sum(x.unpacked_size for x in logged) / max(1, sum(x.rows for x in logged))
    most = max(1, min(_MOST_OUTCOMES, int(_MOST_BYTES / max(1, row_bytes))))
    if not (taken := take_blocks(log.blocks("pending"), most)):
        return False
    given = pl.concat(map(log.read, taken))
    outcomes = given[:most].rename({"time": "arrived_at"})
    keys = HashSet(outcomes["hash"].to_numpy())
    earlier = list(log.find(log.for_live_target("labelled"), keys))
    held = _outcomes_in(log, earlier)
    outcomes = _latest(pl.concat([outcomes, *(x.select(outcomes.columns) for x in held.values())]))
    labelled = _label(log, outcomes, keys)
    others = [*_kept_for_later(log, outcomes, labelled), *log.replacements(taken[0], given[most:])]
    old, new = _remove_outdated(log, earlier, _take_unchanged(held, labelled))
    for (version, is_shadow), frame in labelled.items():
        labels = {"version": version, "is_shadow": is_shadow}
        new += to_blocks(log.model_id, "labelled", frame, labels)
    log.replace([*old, *taken], [*new, *others], is_labelled=bool(old or new))
    return True


def _outcomes_in(log: Log, places: list[tuple[Block, Array]]) -> _BySource:
    found: dict[_Source, list[pl.DataFrame]] = defaultdict(list)
    for block, rows in places:
        found[_source(block)].append(log.read(block, ["time", *_OUTCOME])[rows])
    return {source: pl.concat(frames) for source, frames in found.items()}


def _kept_for_later(log: Log, outcomes: pl.DataFrame, labelled: _BySource) -> list[NewBlock]:
    """The outcomes as `recent` blocks if they were matched, and as `waiting` ones if not."""
    matched = pl.concat([outcomes["hash"][:0], *(x["hash"] for x in labelled.values())])
    is_matched = outcomes["hash"].is_in(matched.implode())
    outcomes = outcomes.rename({"arrived_at": "time"})
    recent = outcomes.filter(is_matched)
    waiting = to_blocks(log.model_id, "waiting", outcomes.filter(~is_matched))
    return waiting + to_blocks(log.model_id, "recent", recent)


def _remove_outdated(
    log: Log, places: list[tuple[Block, Array]], unchanged: dict[_Source, HashSet]
) -> tuple[list[Block], list[NewBlock]]:
    """Returns the blocks that are yet to be replaced, and those that take their place."""
    old, new = list[Block](), list[NewBlock]()
    for block, rows in places:
        same = unchanged[_source(block)].find(log.hashes(block)[rows])
        if len(outdated := np.delete(rows, same)):
            old.append(block)
            new += log.replacements(block, _without(log.read(block), outdated))
        if sum(x["size"] for x in new) > _MOST_BYTES // 4:
            log.replace(old, new, is_labelled=True)
            old, new = [], []
    return old, new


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
    found: dict[_Source, list[pl.DataFrame]] = defaultdict(list)
    for block, rows in log.find(log.for_live_target("prediction"), keys):
        frame = log.read(block)[rows]
        matched = outcomes[np.searchsorted(hashes, frame["hash"].to_numpy())].select(_OUTCOME)
        frames = found[_source(block)]
        frames.append(frame.hstack(matched))
        # Keys that are predicted again and again must not fill the memory.
        if sum(map(len, frames)) > 2 * len(outcomes):
            frames[:] = [_closest(concat_frames(frames))]
    labelled = {source: _closest(concat_frames(frames)) for source, frames in found.items()}
    is_after = pl.col("time") > pl.col("arrived_at")
    if len(labelled) > 1:
        before = pl.concat(x.filter(~is_after)["hash"] for x in labelled.values()).implode()
        has_earlier = is_after & pl.col("hash").is_in(before)
        labelled = {source: x.filter(~has_earlier) for source, x in labelled.items()}
    return labelled


def _take_unchanged(held: _BySource, labelled: _BySource) -> dict[_Source, HashSet]:
    """Remove the rows that are stored already from `labelled`, and return their keys."""
    same, found = ["hash", "time", *_OUTCOME], {}
    for source, rows in held.items():
        alike = rows.join(labelled.get(source, rows[:0]).select(same), same, "semi")
        found[source] = HashSet(alike["hash"].to_numpy())
        if len(alike):
            labelled[source] = labelled[source].join(alike, "hash", "anti")
    return found
