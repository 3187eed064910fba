"""Train on a table that no process holds, on a Dask cluster.

A sample goes through the usual training, and so gives the vocabularies and the report. Only
the family's fit runs on the cluster, over every row. Rows take their side of the split from a
hash, so that the sample and the whole agree on it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array, State
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.spec import Input
from models.run import Run
from models.tables.columns import Column, Profile
from models.tables.table import Table
from models.tasks.base import Fit, Order, Trained
from models.tasks.fingerprints import fingerprint_rows, hashed_places
from models.tasks.requests import Split
from models.tasks.split import cut
from models.tasks.tabular import training
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.head import Head
from models.tasks.tabular.problem import Problem

SAMPLE_ROWS = 200_000
Reader = Callable[[], Table]


@dataclass(frozen=True)
class Recipe:
    """How a worker turns its piece of the table into examples."""

    inputs: list[Input]
    head: type[Head]
    head_state: State
    columns: list[Column]
    group: str | None
    split: Split
    seed: int

    def read(self, reader: Reader, side: str) -> tuple[Rows, Array, Array]:
        """The rows, targets and fingerprints of `train`, `validation` or `all`."""
        table = reader()
        y = self.head(self.head_state).targets(table)
        table, y = table.take(kept := np.flatnonzero(~np.isnan(y))), y[kept]
        fingerprints = fingerprint_rows(table, self.columns, y)
        if side != "all":
            own = getattr(
                cut(hashed_places(table, self.group, fingerprints, self.seed), self.split), side
            )
            table, y, fingerprints = table.take(own), y[own], fingerprints[own]
        return Inputs(self.inputs).from_frame(table.frame), y, fingerprints


@dataclass(frozen=True)
class SpreadOut:
    """What a family's `fit_spread_out(data, sample, params, run)` learns from."""

    client: Any
    readers: Sequence[Reader]
    recipe: Recipe
    #: The side to train on, and then `validation` if there is one.
    sides: list[str]


def _sample(reader: Reader, share: float, labels: str | None, seed: int) -> pl.DataFrame:
    frame = reader().frame
    chosen = np.random.default_rng(seed).random(len(frame)) < share
    if labels is not None:
        # However rare a class is, the sample must know it.
        chosen |= frame[labels].is_first_distinct().to_numpy()
    return frame.filter(chosen)


def train_spread_out(
    client: Any, order: Order, readers: Sequence[Reader], profile: Profile, run: Run
) -> tuple[Order, Trained]:
    request = order.request
    if request.split.time or request.search or request.split.folds:
        raise InputError(
            "invalid_request", "Training on a cluster takes no search, folds or split by time."
        )
    labels = request.target if order.task == "classification" else None
    share = SAMPLE_ROWS / profile.rows
    drawn = [
        client.submit(_sample, x, share, labels, request.seed + i, pure=False)
        for i, x in enumerate(readers)
    ]
    learned: list[Array] = []

    def fit(problem: Problem, sample: Examples, validated: bool, params: Any, run: Run) -> Fit:
        recipe = Recipe(
            sample.inputs.specs,
            type(problem.head),
            problem.head.state,
            problem.selection.columns,
            problem.group_column,
            request.split,
            request.seed,
        )
        sides = ["all" if len(sample) == len(problem) else "train", *["validation"] * validated]
        module = import_module(str(order.family.spread_out))
        result, fingerprints = module.fit_spread_out(
            SpreadOut(client, readers, recipe, sides), sample, params, run
        )
        learned.append(fingerprints)
        fitted: Fit = result
        return fitted

    table = Table(pl.concat(client.gather(drawn)), profile)
    order = replace(order, tables={"dataset": table}, fit_elsewhere=fit)
    trained = training.train(order, run)
    trained.archive["fingerprints"] = np.sort(learned[-1])
    trained.report.rows |= {
        "train": len(learned[0]),
        "learned_from": len(learned[-1]),
        "sampled": len(table),
    }
    trained.report.metrics_describe += (
        " It ran on a cluster, and the figures are from a sample of each side."
    )
    return order, trained
