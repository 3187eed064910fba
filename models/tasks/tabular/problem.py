"""A table made ready for learning: its target read, its features chosen and its rows split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Array, State
from models.artifact import pack, unpack
from models.errors import InputError, quote
from models.family import Family
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.select import HOLDS_IMAGES, Selection, fit_inputs, select_features
from models.run import Run
from models.tables.series import factorize
from models.tables.table import Table
from models.tasks.base import Fit, Order
from models.tasks.fingerprints import fingerprint_rows, hashed_places
from models.tasks.reports import Check
from models.tasks.split import Parts, cut, split_rows, split_warnings
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import HEADS, TabularPredictor
from models.tasks.tabular.requests import TabularRequest


@dataclass
class Candidate:
    fit: Fit
    #: Loaded from the packed weights, as serving will load it.
    predictor: TabularPredictor
    #: All of the problem's rows, as this candidate reads them.
    rows: Rows

    def outputs(self, positions: Array) -> Array:
        return self.predictor.outputs(self.rows.take(positions))

    def state_with(self, head: Head) -> State:
        return self.predictor.state | {"head": head.state}


def with_targets(head: Head, table: Table) -> tuple[Array, Array]:
    """The positions of the rows that have a target, and those targets."""
    y = head.targets(table)
    kept = np.flatnonzero(~np.isnan(y.reshape(len(y), -1)).any(axis=1))
    if not len(kept):
        raise InputError("invalid_target", "No row has a target.")
    return kept, y[kept]


class Problem:
    def __init__(self, order: Order) -> None:
        task, table = order.task, order.tables["dataset"]
        request: TabularRequest = order.request
        self.task, self.request, self.base = task, request, order.base
        self._fit_elsewhere = order.fit_elsewhere
        self.head = HEADS[task].fit(table, request)
        #: Where this problem's rows are in the dataset.
        self.positions, self.y = with_targets(self.head, table)
        self.table = table.take(self.positions)
        self.without_target = len(table) - len(self.table)
        reserved = {*request.target_names(), request.split.group}
        if self.base is None:
            self.selection = select_features(self.table, request.features, reserved, request.params)
        else:
            self.selection = Selection(list(Inputs.load(self.base.state["inputs"]).specs))
        self.fingerprints = fingerprint_rows(self.table, self.selection.columns, self.y)
        self.warnings = self.head.warnings(self.y)
        if self.without_target:
            self.warnings.append(f"{self.without_target} rows have no target and were left out.")
        self.warnings += [
            f"Column {quote(name)} was left out, as {reason}."
            + ("" if reason == HOLDS_IMAGES else " Name it in `features` to use it.")
            for name, reason in self.selection.left_out.items()
        ]
        self.checks: list[Check] = []
        self.group_column = request.split.group or self.selection.group
        self.groups = self._groups()
        self.parts = self.head.divided(self._split(), self.y)
        self.warnings += split_warnings(len(self), request.split, self.parts)

    def __len__(self) -> int:
        return len(self.y)

    def _groups(self) -> Array | None:
        split = self.request.split
        if split.time:
            return None
        if name := self.group_column:
            if not split.group:
                self.warnings.append(f"Rows with one {quote(name)} stay on one side of the split.")
            ids = self.table.texts(name, verbatim=True)
            _, groups = factorize(ids)
            # A row without an id belongs with no other.
            return np.where(ids.is_null().to_numpy(), -1 - np.arange(len(self)), groups)
        ordered = np.sort(self.fingerprints)
        repeats = int((ordered[1:] == ordered[:-1]).sum())
        # Where nearly every row repeats, the features have few combinations and new rows will too.
        if not repeats or repeats > 0.9 * len(self) or len(self) - repeats < 30:
            return None
        detail = f"Duplicate rows: {repeats:,}. Each stays with its twins on one side of the split."
        self.checks.append(Check(code="duplicate_rows", detail=detail))
        return self.fingerprints

    def _split(self) -> Parts:
        split = self.request.split
        if self._fit_elsewhere is not None:
            return cut(
                hashed_places(self.table, self.group_column, self.fingerprints, self.request.seed),
                split,
            )
        return split_rows(
            len(self),
            split,
            self.request.seed,
            strata=self.head.strata(self.y),
            groups=self.groups,
            times=self.table.numeric(split.time) if split.time else None,
        )

    def fit(
        self, family: Family, params: Any, train: Array, validation: Array | None, run: Run
    ) -> Candidate:
        """Everything is learned from the `train` rows. The family may choose on `validation`."""
        if self.base is None:
            inputs = fit_inputs(self.selection.columns, self.table, train, params)
        else:
            # The base's weights mean something only for the base's own encoding.
            inputs = Inputs.load(self.base.state["inputs"])
        # Images that the profile vouches for are not checked again.
        written_as = self.table.profile if self.base or inputs.has_images else None
        rows = inputs.from_frame(self.table.frame, written_as)
        self.table.share_memory([spec.name for spec in inputs.numeric], rows.values)

        def examples(positions: Array) -> Examples:
            extra = self.selection.only_transformed
            return Examples(
                inputs, rows.take(positions), self.y[positions], self.head, extra, self.base
            )

        held_out = examples(validation) if validation is not None and len(validation) else None
        if self._fit_elsewhere is not None:
            fit = self._fit_elsewhere(self, examples(train), held_out is not None, params, run)
        else:
            fit = family.import_trainer().fit(examples(train), held_out, params, run)
        state = {
            "family": family.name,
            "task": self.task,
            "inputs": inputs.state,
            "head": self.head.state,
            "weights": fit.weights,
            "width": max(1, fit.width),
        }
        return Candidate(fit, TabularPredictor(type(self.head), family, unpack(pack(state))), rows)
