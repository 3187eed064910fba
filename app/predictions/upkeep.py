"""Process a log's new blocks: deletions, then predictions, then outcomes.

Workers do so continuously. A request that reads a small log does it first, and so sees every
outcome that was acknowledged before it.
"""

import random
import time
from collections.abc import Callable
from math import inf

from app.db.database import Database
from app.predictions.blocks import Log, RevisionConflict, open_log, take_blocks
from app.predictions.buffer import FLUSH_SECONDS
from app.predictions.compaction import compact
from app.predictions.deletion import EVERY_KEY, apply_deletions, record_deletion
from app.predictions.keys import hash_keys
from app.predictions.matching import match_outcomes, requeue_outcomes
from app.predictions.state import SECOND

#: Within these, a request is done with the new blocks in a fraction of a second.
_SMALL_LOG_ROWS, _FEW_NEW_ROWS = 1_000_000, 200_000
_PREDICTIONS_AT_ONCE = 2**21
#: How long a matched outcome is kept for late predictions. Most are written within a second.
_RECENT_TIME = 60 * SECOND
#: Does some work on a log, and says whether there may be more.
type Step = Callable[[Log], bool]


def _process_deletions(log: Log) -> bool:
    if not (new := [x for x in log.blocks("deletion") if x.is_new]):
        return False
    apply_deletions(log, new, [x for x in log.blocks() if x.kind != "deletion"])
    log.relabel(new, is_new=False)
    return True


def _process_predictions(log: Log) -> bool:
    if not (
        new := take_blocks((x for x in log.blocks("prediction") if x.is_new), _PREDICTIONS_AT_ONCE)
    ):
        return False
    if not apply_deletions(log, log.blocks("deletion"), new):
        requeue_outcomes(log, new)
        log.relabel(new, is_new=False)
    return True


def _process_outcomes(log: Log) -> bool:
    pending = log.blocks("pending")
    return apply_deletions(log, log.blocks("deletion"), pending) or match_outcomes(log)


def _expire_recent(log: Log) -> bool:
    """Drop old `recent` blocks, unless an earlier prediction awaits processing or a shadow."""
    behind = (x.first_at for x in log.blocks("prediction") if x.is_new or x.shadow is not None)
    until = min([time.time_ns() - _RECENT_TIME, *behind])
    if old := [x for x in log.blocks("recent") if x.last_at < until]:
        log.replace(old, [])
    return False


def run_step(database: Database, model_id: str, step: Step, seconds: float) -> bool:
    """Repeat a step until it has no work or the time is up. Returns whether it is done."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            with open_log(database, model_id) as log:
                if not step(log):
                    return True
        except RevisionConflict:
            time.sleep(random.uniform(0.01, 0.05))
    return False


def _process_new_blocks(database: Database, model_id: str, seconds: float) -> bool:
    steps = _process_deletions, _process_predictions, _process_outcomes
    done = [run_step(database, model_id, step, seconds) for step in steps]
    return all(done)


def catch_up(database: Database, model_id: str) -> None:
    """For a request, which leaves a large log to the workers."""
    with open_log(database, model_id) as log:
        logged, new = log.blocks("prediction", "waiting"), [x for x in log.blocks() if x.is_new]
    is_small = sum(x.rows for x in logged) <= _SMALL_LOG_ROWS
    if new and is_small and sum(x.rows for x in new) <= _FEW_NEW_ROWS:
        _process_new_blocks(database, model_id, 0.5)


def catch_up_fully(database: Database, model_id: str) -> None:
    """For a job. It first waits for the rows that API processes were holding."""
    time.sleep(FLUSH_SECONDS + 0.1)
    _process_new_blocks(database, model_id, 300)


def keep_up(database: Database, model_id: str) -> bool:
    """For a worker. Each step has a time limit. Returns whether no new block is left."""
    is_done = _process_new_blocks(database, model_id, 10)
    for step in (compact, _expire_recent):
        run_step(database, model_id, step, 10)
    return is_done


def delete_keys(database: Database, model_id: str, keys: list[str] | None) -> None:
    """None is every key."""
    hashes = [EVERY_KEY] if keys is None else hash_keys(keys).tolist()
    with database.write() as connection:
        record_deletion(connection, model_id, dict.fromkeys(hashes, time.time_ns()))
    apply_new_deletions(database, model_id)


def apply_new_deletions(database: Database, model_id: str) -> None:
    run_step(database, model_id, _process_deletions, inf)
