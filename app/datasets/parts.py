"""A source's rows of data, a part at a time, and the record of those that are left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from app.datasets.reading import MOST_LINES_LISTED, Reason
from app.datasets.source import Source
from models.arrays import Array


@dataclass
class Part:
    frame: pl.DataFrame
    #: Of each row, among all that the source gives.
    positions: Array
    #: Shared by all parts: the positions left out for each reason. Finding lines is one pass.
    left_out: dict[Reason, list[Array]] = field(default_factory=dict)

    def leave_out(self, marks: dict[Reason, Array]) -> None:
        dropped = np.zeros(len(self.frame), bool)
        for reason, marked in marks.items():
            if (new := marked & ~dropped).any():
                self.left_out.setdefault(reason, []).append(self.positions[new])
                dropped |= new
        if dropped.any():
            self.frame, self.positions = self.frame.filter(~dropped), self.positions[~dropped]


def data_parts(source: Source) -> Iterator[Part]:
    left_out: dict[Reason, list[Array]] = {}
    done = 0
    for frame in filter(len, source.parts):
        part = Part(frame, np.arange(done, done := done + len(frame)), left_out)
        strays = source.stray_rows(frame)
        part.leave_out({reason: marks.to_numpy() for reason, marks in strays.items()})
        if len(part.frame):
            yield part
    for reason, pieces in left_out.items():
        positions = np.concatenate(pieces)
        listed = [] if reason == "empty" else positions[:MOST_LINES_LISTED].tolist()
        source.record_skipped(reason, len(positions), source.lines(listed))
