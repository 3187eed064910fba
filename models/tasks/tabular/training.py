"""A table made ready for the driver: its target read, its features chosen, its vocabularies fit."""

from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote
from models.family import Fit
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.select import HOLDS_IMAGES, Selection, fit_inputs, select_features
from models.insight.drift import ReferenceHistogram
from models.insight.explain import TYPICAL_ROWS
from models.insight.importance import importances
from models.insight.intervals import intervals
from models.insight.mistakes import analyze
from models.tables.series import factorize
from models.tables.table import Table
from models.tasks.fingerprints import fingerprint_rows, group_digests
from models.tasks.reports import Check, Signature
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import HEADS, TableState, TabularPredictor
from models.training.data import Findings, Measurement, TrainingData, TrainingSpec
from models.training.split import Parts, SplitKeys, Splitter, sample_rows

#: Training metrics only show overfitting, and a sample of this size shows it as well.
_MOST_TRAINING_ROWS_SCORED = 50_000
_MOST_ROWS_FOR_DRIFT = 10_000


class TableArchive(TypedDict):
    #: Sorted.
    fingerprints: Array
    naive: Array | None
    weights: State


def with_targets(head: Head, table: Table) -> tuple[Array, Array]:
    """The positions of the rows that have a target, and those targets."""
    y = head.targets(table)
    kept = np.flatnonzero(~np.isnan(y.reshape(len(y), -1)).any(axis=1))
    if not len(kept):
        raise InputError("invalid_target", "No row has a target.")
    return kept, y[kept]


class TableData(TrainingData[Examples, Examples]):
    def __init__(self, spec: TrainingSpec) -> None:
        self.spec, request, whole = spec, spec.request, spec.tables["dataset"]
        self.head = HEADS[spec.task].fit(whole, request)
        self._positions, y = with_targets(self.head, whole)
        self._y, self._table = y, (table := whole.take(self._positions))
        #: Those of the latest examples, and every row as they read it.
        self._inputs = Inputs.load(spec.base.state["inputs"] if spec.base else [])
        self._rows: Rows | None = None
        self._selection = Selection(list(self._inputs.specs))
        if spec.base is None:
            reserved = {*request.target_names(), request.split.group}
            self._selection = select_features(table, request.features, reserved, request.params)
        self._fingerprints = fingerprints = fingerprint_rows(table, self._selection.columns, y)

        self.row_counts = {"without_target": len(whole) - len(y)}
        self.warnings, self._checks = self.head.warnings(y), list[Check]()
        if len(whole) > len(y):
            self.warnings.append(f"{len(whole) - len(y)} rows have no target and were left out.")
        self.warnings += [
            f"Column {quote(name)} was left out, as {reason}."
            + ("" if reason == HOLDS_IMAGES else " Name it in `features` to use it.")
            for name, reason in self._selection.left_out.items()
        ]
        self.group_column = group = request.split.group or self._selection.group
        times = table.numeric(request.split.time) if request.split.time else None
        digests = partial(group_digests, table, group, fingerprints)
        self.keys = SplitKeys(len(y), self.head.strata(y), self._groups(), times, digests)

    def _groups(self) -> Array | None:
        split = self.spec.request.split
        if split.time:
            return None
        if name := self.group_column:
            if not split.group:
                self.warnings.append(f"Rows with one {quote(name)} stay on one side of the split.")
            ids = self._table.texts(name, verbatim=True)
            _, groups = factorize(ids)
            # A row without an id belongs with no other.
            return np.where(ids.is_null().to_numpy(), -1 - np.arange(len(self._y)), groups)
        ordered = np.sort(self._fingerprints)
        repeats = int((ordered[1:] == ordered[:-1]).sum())
        # Where nearly every row repeats, the features have few combinations and new rows will too.
        if not repeats or repeats > 0.9 * len(self._y) or len(self._y) - repeats < 30:
            return None
        detail = f"Duplicate rows: {repeats:,}. Each stays with its twins on one side of the split."
        self._checks.append(Check(code="duplicate_rows", detail=detail))
        return self._fingerprints

    def split(self, splitter: Splitter) -> Parts:
        return self.head.adjust_split(splitter(self.keys), self._y)

    def learnable(self) -> Array:
        return np.flatnonzero(self.head.learnable(self._y))

    def _read(self) -> Rows:
        if self._rows is None:
            # Files that the profile vouches for are not checked again.
            written = self._table.profile if self.spec.base or self._inputs.has_files else None
            rows = self._inputs.read_columns(self._table.frame, written)
            self._table.share_memory([spec.name for spec in self._inputs.numeric], rows.values)
            self._rows = replace(rows, cache=self.spec.cache)
        return self._rows

    def examples(
        self, params: Any, train: Array, validation: Array
    ) -> tuple[Examples, Examples | None, Any]:
        # A base's weights mean something only for its own inputs, so those stay.
        if self.spec.base is None:
            specs = fit_inputs(self._selection.columns, self._table, train, params)
            if specs != self._inputs.specs:
                self._inputs, self._rows = Inputs(specs), None

        def some(at: Array) -> Examples:
            shared = self.head, self._selection.only_transformed, self.spec.base
            return Examples(self._inputs, self._read().take(at), self._y[at], *shared)

        return some(train), some(validation) if len(validation) else None, params

    def state(self, examples: Examples, fit: Fit) -> TableState:
        return {"inputs": self._inputs.state, "head": self.head.state, "width": max(1, fit.width)}

    def measure(self, predictor: TabularPredictor, fit: Fit, parts: Parts) -> Measurement:
        inputs, rows, seed = self._inputs, self._read(), self.spec.request.seed
        at = parts.named() | {"train": sample_rows(parts.train, _MOST_TRAINING_ROWS_SCORED, seed)}
        y = {name: self._y[positions] for name, positions in at.items()}
        outputs = {name: predictor.outputs(rows.take(positions)) for name, positions in at.items()}
        # Test rows only report. What is chosen, or what users will act on, comes from validation.
        chosen = "validation" if "validation" in at else "train"
        head = self.head.tuned(y[chosen], outputs[chosen])
        naive = head.naive_output(self._y[parts.train])
        metrics = {name: head.metrics(y[name], outputs[name]) for name in at}
        baseline = {name: head.baseline(y[name], outputs[name], naive) for name in at}

        def findings() -> Findings:
            part, some = "test" if "test" in at else chosen, rows.take(at[chosen])
            truth, answers, places = y[part], outputs[part], self._positions[at[chosen]]
            mistakes = analyze(head, inputs, some, y[chosen], outputs[chosen], places)
            return Findings(
                intervals=intervals(
                    metrics[part], lambda x: head.metrics(truth[x], answers[x]), len(truth)
                ),
                evaluation={"rows": part, **head.breakdown(truth, answers), **mistakes},
                importances=importances(predictor, head, some, y[chosen], seed),
                left_out=self._selection.left_out,
                checks=self._checks + head.checks(inputs, rows, self._y),
                warnings=fit.warnings,
            )

        return Measurement(head.objective, metrics, baseline, findings, {"head": head.state})

    def archive(self, fit: Fit, rows: Array) -> TableArchive:
        learned = self._fingerprints[rows] if fit.fingerprints is None else fit.fingerprints
        naive = self.head.naive_output(self._y[rows])
        return {"fingerprints": np.sort(learned), "naive": naive, "weights": fit.archive}

    def signature(self, state: TableState) -> Signature:
        return Signature(inputs=state["inputs"], **type(self.head)(state["head"]).signature())

    def reference(self, rows: Array) -> State:
        """Typical rows for explanations, and histograms for drift."""
        inputs, seed = self._inputs, self.spec.request.seed
        most = 0 if inputs.has_files else TYPICAL_ROWS
        typical = self._read().take(sample_rows(rows, most, seed))
        texts = [[text and text[:2_000] for text in column] for column in typical.objects]
        state = {"typical": {"values": typical.values, "texts": texts}}
        if inputs.numeric:
            some = self._read().values[sample_rows(rows, _MOST_ROWS_FOR_DRIFT, seed)]
            state["spread"] = ReferenceHistogram.fit(inputs, some).state
        return state

    def for_comparison(self, state: State, parts: Parts) -> tuple[State, Table]:
        return state, self._table.take(np.union1d(parts.validation, parts.test))


DATA = TableData
