"""Logged rows for a client to read, the newest first."""

from collections.abc import Iterator
from datetime import UTC, datetime
from heapq import nlargest

import orjson
import polars as pl

from app.db.database import Database
from app.db.paging import Page
from app.predictions.blocks import Block, HashSet, Log, open_log
from app.predictions.export import with_outcomes
from app.predictions.frames import ANSWER, FIELD, columns_with_prefix
from app.predictions.keys import hash_keys
from app.predictions.shapes import LoggedRow, LogQuery
from app.predictions.state import SECOND, find_log
from app.predictions.upkeep import catch_up
from models.tables.files import as_base64


def page(database: Database, model: str, query: LogQuery) -> bytes:
    with database.read() as connection:
        model_id = find_log(connection, model).model_id
    catch_up(database, model_id)
    with open_log(database, model_id) as log:
        frames, times = _newest(log, query)
        last = times[: query.limit][-1] if times else 0
        shown = ((block, frame.filter(pl.col("time") >= last)) for block, frame in frames)
        items = [row for block, frame in shown if len(frame) for row in _rows(log, block, frame)]
    items.sort(key=lambda timed: -timed[0])
    cursor = f"{last:x}" if len(times) > query.limit else None
    return Page(items=[row for _, row in items], next=cursor).model_dump_json().encode()


def _newest(log: Log, query: LogQuery) -> tuple[list[tuple[Block, pl.DataFrame]], list[int]]:
    """Rows among which are those of the page, and the times of these and of the next one."""
    before = min(int(query.cursor or "f" * 16, 16), 2**63 - 1)
    blocks = [
        x
        for x in sorted(log.blocks("prediction"), key=lambda x: -x.last_at)
        if x.first_at < before
        and (x.version == query.version if query.version else not x.is_shadow)
    ]
    wanted = pl.col("time") < before
    if query.key is not None:
        key = hash_keys([query.key.strip()])
        blocks = [block for block, _ in log.find(blocks, HashSet(key))]
        wanted &= pl.col("hash") == key[0]
    frames, times = [], list[int]()
    for block in blocks:
        if len(times) > query.limit and block.last_at < times[-1]:
            break
        frames.append((block, frame := log.read(block).filter(wanted).tail(query.limit + 1)))
        times = nlargest(query.limit + 1, [*times, *frame["time"]])
    return frames, times


def _rows(log: Log, block: Block, frame: pl.DataFrame) -> Iterator[tuple[int, LoggedRow]]:
    frame = with_outcomes(log, log.blocks("labelled"), block, frame)
    inputs, answers = (
        pl.DataFrame(columns_with_prefix(frame, x)).to_dicts() for x in (FIELD, ANSWER)
    )
    rows = frame.select("time", "key", "actual").iter_rows()
    for (time, key, actual), sent, answer in zip(rows, inputs, answers, strict=True):
        row = LoggedRow(
            key=key,
            time=datetime.fromtimestamp(time / SECOND, UTC),
            version=block.version,
            is_shadow=block.is_shadow,
            inputs={x: as_base64(y) if isinstance(y, bytes) else y for x, y in sent.items()},
            answer=answer,
            actual=orjson.loads(actual or "null"),
        )
        yield time, row
