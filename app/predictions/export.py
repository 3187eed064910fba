"""Logged rows with their outcomes, as tables to learn from."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from app.db.database import Database
from app.db.schema import logs
from app.predictions.blocks import Block, Log, open_log
from app.predictions.frames import ANSWER, FIELD, columns_with_prefix, convert_fields
from app.predictions.upkeep import catch_up_fully
from models.insight.outcomes import target_table
from models.tables.cells import TAG_SEPARATOR

#: The key's column, where the log has no key of its own.
ID_COLUMN, TIME_COLUMN = "prediction_id", "predicted_at"


def with_outcomes(
    log: Log, labelled: list[Block], block: Block, frame: pl.DataFrame
) -> pl.DataFrame:
    """Rows of a block of predictions, with the column `actual` from `labelled`."""
    first, last = frame["time"][0], frame["time"][-1]
    found = [pl.DataFrame(schema={"hash": pl.UInt64, "time": pl.Int64, "actual": pl.String})]
    for x in labelled:
        is_same = (x.version, x.is_shadow) == (block.version, block.is_shadow)
        if is_same and x.first_at <= last and x.last_at >= first:
            outcomes = log.read(x, ["time", "actual"])
            found.append(outcomes.filter(pl.col("time").is_between(first, last)))
    return frame.join(pl.concat(found), ["hash", "time"], "left", maintain_order="left")


class Export:
    """Every frame has the same columns: the key, the rows' fields and the target."""

    def __init__(self, log: Log, with_answers: bool = False) -> None:
        self._log, self._with_answers = log, with_answers
        stored = log.connection.execute(logs.select().filter_by(model_id=log.model_id)).first()
        self._target, self._labelled = log.live.target, log.for_live_target("labelled")
        self.key: str = (stored and stored.key) or ID_COLUMN
        self._fields = log.fields()

    def all_rows(self) -> Iterator[pl.DataFrame]:
        for block in self._log.blocks("prediction"):
            if not block.is_shadow:
                frame = with_outcomes(self._log, self._labelled, block, self._log.read(block))
                yield self._table(block, frame)

    def labelled(self) -> Iterator[pl.DataFrame]:
        """A key that several versions have predicted comes once, from the last of them."""
        if not (blocks := [x for x in self._labelled if not x.is_shadow]):
            return
        keys = pl.concat(self._log.read(x, ["time"]) for x in blocks).with_row_index()
        is_last = np.zeros(len(keys), bool)
        is_last[keys.sort("time").unique("hash", keep="last")["index"].to_numpy()] = True
        ends = np.cumsum([x.rows for x in blocks])
        for block, marks in zip(blocks, np.split(is_last, ends[:-1]), strict=True):
            if marks.any():
                yield self._table(block, self._log.read(block).filter(marks))

    def _table(self, block: Block, frame: pl.DataFrame) -> pl.DataFrame:
        blank = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
        logged = columns_with_prefix(frame, FIELD)
        columns = convert_fields(
            self._log.live.inputs, {x: logged.get(x, blank) for x in (self.key, *self._fields)}
        )
        # A row that came without the key, or before it was chosen, has an id.
        if columns[self.key].dtype == pl.String:
            columns[self.key] = columns[self.key].fill_null(frame["key"])
        if self._target is not None:
            columns |= target_table(self._target, frame["actual"]).frame.to_dict()
        if self._with_answers:
            answers = frame[f"{ANSWER}predictions"]
            if answers.dtype.is_nested():
                answers = answers.cast(pl.List(pl.String)).list.join(TAG_SEPARATOR)
            versions = pl.repeat(block.version, len(frame), eager=True)
            columns |= {"predicted": answers, "predicted_by": versions}
        columns[TIME_COLUMN] = (frame["time"] // 1_000).cast(pl.Datetime("us"))
        return pl.DataFrame(columns)


def labelled_frames(database: Database, model_id: str) -> Iterator[pl.DataFrame]:
    """Each logged row that has an outcome, once per key, with the time of its prediction."""
    catch_up_fully(database, model_id)
    with open_log(database, model_id) as log:
        yield from Export(log).labelled()
