"""Broken exports, and a schedule's history without a server."""

import numpy as np
import polars as pl

from models.retraining.history import History
from models.retraining.intake import Intake
from models.retraining.uploads import Upload
from models.tables.table import Table


def corruptions(target, feature, other, labels=None):
    """Functions that spoil a frame, by name. `labels` are the two of a target that has classes."""
    y, x = pl.col(target), pl.col(feature)

    def changed(*columns, **named):
        return lambda frame: frame.with_columns(*columns, **named)

    def shifted(frame):
        names = frame.columns
        return frame.select(
            pl.col(a).alias(b) for a, b in zip(names, [*names[1:], names[0]], strict=True)
        )

    of_target = {"target x100": changed(y * 100), "target zeroed": changed(y * 0)}
    of_target["target flipped"] = changed(y.min() + y.max() - y)
    if labels:
        flipped = y.replace(list(labels), list(labels)[::-1])
        of_target = {"target zeroed": changed(**{target: pl.lit(labels[0])})}
        of_target["target flipped"] = changed(flipped)
    return of_target | {
        "target shuffled": changed(y.shuffle(0)),
        "target blank": changed(pl.when(False).then(y)),
        "feature blank": changed(pl.when(False).then(x)),
        "feature constant": changed(**{feature: x.drop_nulls().first()}),
        "feature x100": changed(x * 100),
        "features swapped": changed(**{feature: pl.col(other), other: x}),
        "columns shifted": shifted,
        "column missing": lambda frame: frame.drop(feature),
        "truncated to a tenth": lambda frame: frame.head(max(len(frame) // 10, 1)),
        "rows duplicated": lambda frame: pl.concat([frame, frame]),
    }


class Uploads:
    """Takes frames in as a schedule's jobs would, one a day."""

    def __init__(self, first, roles, score=None):
        self._tables = {}
        self.intake = Intake(self._history(first, "0"), roles, [], self._read, score)
        self.intake.uploads.append(Upload("0", state="taken"))

    def _history(self, frame, name):
        arrivals = np.full(len(frame), 86_400.0 * (len(self._tables) + 1))
        self._tables[name] = History(Table.infer(frame), arrivals, name, np.arange(len(frame)))
        return self._tables[name]

    def _read(self, upload):
        return self._tables[upload.id]

    @property
    def frame(self):
        return self.intake.history.current().table.frame

    def add(self, frame, **fields):
        self._history(frame, name := f"{len(self._tables):04}")
        self.intake.uploads.append(upload := Upload(name, **fields))
        self.intake.run()
        return upload

    def would_hold(self, frame):
        """The finding on a frame, which leaves no trace."""
        history = self.intake.history
        upload = self.add(frame)
        self.intake.history = history
        self.intake.uploads.remove(upload)
        return upload.detail
