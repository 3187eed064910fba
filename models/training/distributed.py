"""The executor that trains on a Dask cluster, for a table too large for one process.

The driver works on a sample, which gives the vocabularies and the report. Only the family's fit
runs on the cluster, over every row. `HashHoldout` gives the sample and the whole one split.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array, State
from models.errors import InputError
from models.families.log_target import fit_transformed
from models.family import Fit
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.metrics import weights_of
from models.run import Run
from models.tables.columns import Input, Profile
from models.tables.table import Table
from models.tasks.fingerprints import ROW_NUMBER, fingerprint_rows, group_digests
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.head import Head
from models.tasks.tabular.targets import read_targets
from models.tasks.tabular.training import TableData
from models.training.split import HashHoldout, SplitKeys

SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class Partition:
    """The rows on one side of the split in one piece of the table. It is read on a worker."""

    load: Callable[[], Table]
    #: A field of `Parts`, or None for every row.
    side: str | None
    inputs: list[Input]
    head: tuple[type[Head], State]
    group: str | None
    splitter: HashHoldout
    weight: str | None

    def read(self) -> tuple[Rows, Array, Array | None, Array]:
        """The rows, their targets, their weights and their fingerprints."""
        head, table = self.head[0](self.head[1]), self.load().weighted_by(self.weight)
        kept, y, weights, _ = read_targets(head, table, may_be_none=True)
        table = table.take(kept)
        fingerprints = fingerprint_rows(table, self.inputs, y)
        keys = SplitKeys(len(y), digests=lambda: group_digests(table, self.group, fingerprints))
        at = getattr(self.splitter(keys), self.side) if self.side else np.arange(len(y))
        rows = Inputs(self.inputs).read_columns(table.take(at).frame)
        return rows, y[at], weights_of(weights, at), fingerprints[at]


def _numbered(load: Callable[[], Table], piece: int) -> Table:
    table = load()
    numbers = pl.Series(ROW_NUMBER, np.arange(len(table), dtype=np.uint64) + np.uint64(piece << 40))
    return Table(table.frame.with_columns(numbers), table.profile)


def _sample(load: Callable[[], Table], share: float, labels: str | None, seed: int) -> pl.DataFrame:
    frame = load().frame
    chosen = np.random.default_rng(seed).random(len(frame)) < share
    if labels is not None:
        # However rare a class is, the sample must know it.
        chosen |= frame[labels].is_first_distinct().to_numpy()
    return frame.filter(chosen)


class DaskExecutor:
    def __init__(self, client: Any, pieces: Sequence[Callable[[], Table]]) -> None:
        self.client = client
        self.pieces = [partial(_numbered, load, number) for number, load in enumerate(pieces)]

    def sample(self, request: Any, task: str, profile: Profile) -> Table:
        if request.split.time or request.split.column or request.search or request.split.folds:
            detail = "Training on a cluster takes no search, folds or split by time or column."
            raise InputError("invalid_request", detail)
        labels = request.target if task == "classification" else None
        drawn = [
            self.client.submit(_sample, load, SAMPLE_ROWS / profile.rows, labels, seed, pure=False)
            for seed, load in enumerate(self.pieces, request.seed)
        ]
        return Table(pl.concat(self.client.gather(drawn)), profile)

    def __call__(
        self, data: TableData, train: Examples, validation: Examples | None, params: Any, run: Run
    ) -> Fit:
        """The family gets each side as its sample and its partitions."""
        if params.pretrained():
            raise InputError(
                "invalid_request", "Training on a cluster takes no pretrained network."
            )
        splitter = HashHoldout(data.spec.request.split, data.spec.request.seed)
        shared = (
            train.inputs.specs,
            (type(data.head), data.head.state),
            data.plan.hashed_by,
            splitter,
            data.spec.request.weight,
        )
        sampled = splitter(data.keys)
        by_size = {len(sampled.before_test): "before_test", len(sampled.train): "train"}
        side = (by_size | {data.keys.count: None})[len(train)]
        module = import_module(f"models.families.{data.spec.family.name}.distributed")

        def fit(train: Examples, validation: Examples | None, params: Any, run: Run) -> Fit:
            sides = [(train, side)] + ([(validation, "validation")] if validation else [])
            parts = [(x, [Partition(load, at, *shared) for load in self.pieces]) for x, at in sides]
            found: Fit = module.fit(self.client, parts, params, run)
            return found

        return fit_transformed(data.spec.family, train, validation, params, run, fit)
