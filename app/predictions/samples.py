"""Read a log's labelled rows for measuring: all of a small log, and a sample of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
import polars as pl

from app.db.schema import log_versions
from app.predictions.blocks import TIER_STARTS, Block, Log, hash_fraction
from app.predictions.frames import ANSWER, FIELD, concat_frames
from models.catalog import load_head
from models.insight.decay import LATEST_ROWS, LabelledPredictions, ReportedMetrics
from models.insight.outcomes import outcome_targets
from models.tasks.tabular.head import Head

_MOST_ROWS_FOR_LATEST = 200_000


@dataclass
class Sample:
    #: With `hash`, `time` and any field that was asked for, in the order of `measured`.
    frame: pl.DataFrame
    measured: LabelledPredictions

    def where(self, marks: np.ndarray) -> Sample:
        return Sample(self.frame.filter(marks), self.measured.take(np.flatnonzero(marks)))


class Samples:
    def __init__(self, log: Log, field: str | None = None) -> None:
        self._log, self._fields = log, [FIELD + field] if field else []
        self._frames: dict[str, pl.DataFrame] = {}
        stored = log.connection.execute(log_versions.select().filter_by(model_id=log.model_id))
        self._versions = {row.version: row for row in stored}
        self._heads: dict[int, Head] = {}

    def head(self, version: int) -> Head | None:
        """None for a version that has logged nothing, or has no target."""
        if version not in self._heads and (row := self._versions.get(version)):
            self._heads[version] = load_head(row.task, row.head)
        head = self._heads.get(version)
        return head if head and head.signature().get("target") else None

    def promised(self, version: int) -> ReportedMetrics:
        row = self._versions.get(version)
        return ReportedMetrics(**row.promised) if row else ReportedMetrics()

    def _read(self, block: Block, head: Head) -> pl.DataFrame:
        if block.id not in self._frames:
            columns = ["time", "actual", f"{ANSWER}{head.outputs_field}", *self._fields]
            self._frames[block.id] = self._log.read(block, columns)
        return self._frames[block.id]

    def uniform(self, head: Head, blocks: Sequence[Block], share: float, since: int = 0) -> Sample:
        """Sample by key hash, so that two versions' samples have rows in common."""
        needed = [x for x in blocks if TIER_STARTS[x.tier or 0] < share]
        frames = (self._read(x, head) for x in needed or blocks[:1])
        frame = concat_frames(
            x if share >= 1 else x.filter(hash_fraction(x) < share) for x in frames
        )
        return _sample(head, frame.filter(pl.col("time") >= since).sort("time"))

    def latest(self, head: Head, blocks: Sequence[Block]) -> Sample:
        frames, times, rows = list[pl.DataFrame](), list[int](), 0
        for block in sorted(blocks, key=lambda x: -x.last_at):
            is_older = len(times) == LATEST_ROWS and block.last_at < times[-1]
            if is_older or rows > _MOST_ROWS_FOR_LATEST:
                break
            frames.append(self._read(block, head).tail(LATEST_ROWS))
            times, rows = nlargest(LATEST_ROWS, [*times, *frames[-1]["time"]]), rows + block.rows
        return _sample(head, concat_frames(frames).sort("time").tail(LATEST_ROWS))


def _sample(head: Head, frame: pl.DataFrame) -> Sample:
    outputs = frame[f"{ANSWER}{head.outputs_field}"].to_numpy().astype(float)
    y = outcome_targets(head, frame["actual"])
    whole = Sample(
        frame, LabelledPredictions(head, y, outputs[:, None] if outputs.ndim == 1 else outputs)
    )
    # An outcome may be no value of an older version's target.
    return whole.where(~np.isnan(y if y.ndim == 1 else y.sum(axis=1)))
