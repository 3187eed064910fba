"""A table made ready for the driver: its target read, its features chosen, its vocabularies fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from models.arrays import Array, State, sample_rows
from models.artifact import Artifact
from models.errors import quote
from models.family import Fit, Outputs
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.pretrained import with_networks_named
from models.features.rows import Rows
from models.features.select import fit_inputs
from models.insight.dependence import partial_dependence
from models.insight.error_analysis import analyze
from models.insight.importance import importances
from models.insight.latency import milliseconds, row_reader
from models.metrics import weights_of
from models.tables.columns import Input
from models.tables.table import Table
from models.tasks.base import PredictOptions
from models.tasks.reports import Check, Figures, Signature
from models.tasks.tabular.archive import TableArchive, seen_by_live
from models.tasks.tabular.calibration import Calibration
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.numbering import number_clusters
from models.tasks.tabular.plan import Plan, make_plan
from models.tasks.tabular.predictor import HEADS, TableState, TabularPredictor
from models.tasks.tabular.reference import (
    MOST_SAMPLED_ROWS,
    input_histograms,
    prediction_histograms,
    typical_rows,
)
from models.tasks.tabular.targets import read_targets
from models.training.data import (
    ExtraOutputs,
    Measurement,
    ReportFields,
    TrainingData,
    TrainingSpec,
)
from models.training.split import Holdout, Parts, Side

#: Training metrics only show overfitting, and a sample of this size shows it as well.
_MOST_TRAINING_ROWS_SCORED = 50_000
#: The share of training rows whose group is set to missing, where the group is a feature.
_HIDDEN_SHARE = 0.15
#: With fewer validation rows outside the commonest class, folds are used, where they cost little.
_FEWEST_OF_A_CLASS, _MOST_CELLS_FOR_FOLDS = 60, 500_000


class TableData(TrainingData[Examples, Examples]):
    def __init__(self, spec: TrainingSpec) -> None:
        self.spec, request, whole = spec, spec.request, spec.tables["dataset"]
        whole = whole.weighted_by(getattr(request, "weight", None))
        self.head = HEADS[spec.task].fit(whole, request)
        self._positions, y, self._weights, unlabelled = read_targets(self.head, whole)
        self._y, self._table = y, (table := whole.take(self._positions))
        #: Those of the latest examples.
        self._inputs = Inputs.load(spec.base.state["inputs"] if spec.base else [])
        #: Every row, and the inputs that read it.
        self._rows: tuple[list[Input], Rows] | None = None
        # Of the params, only these can change the columns.
        operands = tuple(x for step in request.params.transforms for x in step.columns)
        key = operands, getattr(request.params, "image_base", None)
        self.plan: Plan = spec.plans.get(key) or make_plan(spec, table, self.head, y)
        spec.plans[key], self.keys, self._selection = self.plan, self.plan.keys, self.plan.selection

        self.row_counts = {"without_target": unlabelled}
        if whole.weight is not None:
            self.row_counts["without_weight"] = len(whole) - unlabelled - len(y)
        if synthetic := len(self.keys.on(Side.SYNTHETIC)):
            self.row_counts["synthetic"] = synthetic
        self.warnings = self.head.warnings(y) + request.warnings(spec.task)
        self.warnings += filter(None, [self.keys.warning])
        if unlabelled:
            self.warnings.append(f"{unlabelled} rows have no target and were left out.")
        self.warnings += [
            f"Column {quote(name)} was left out, as {reason}. Name it in `features` to use it."
            for name, reason in self._selection.left_out.items()
        ]

    def split(self, splitter: Holdout) -> Parts:
        return self.head.adjust_split(splitter(self.keys), self._y)

    def effective_share(self) -> float:
        weights = self.head.row_weights(
            self._y, getattr(self.spec.request.params, "class_weight", None), self._weights
        )
        return 1.0 if weights is None else float(weights.mean() ** 2 / np.mean(weights**2))

    def has_rare_class(self, validation: Array) -> bool:
        cells = len(self._y) * len(self._selection.columns)
        if not self.head.is_supervised or self.keys.strata is None or cells > _MOST_CELLS_FOR_FOLDS:
            return False
        counts = np.bincount(self.keys.strata[validation].astype(int), minlength=1)
        return bool(counts.sum() - counts.max() < _FEWEST_OF_A_CLASS)

    def learnable(self) -> Array:
        # A test that the user has set apart stays good for measuring any version.
        rows = np.flatnonzero(self.head.learnable(self._y))
        return np.setdiff1d(rows, self.keys.on(Side.TEST), assume_unique=True)

    def _read(self, inputs: Inputs) -> Rows:
        if self._rows is None or self._rows[0] != inputs.specs:
            self._rows = None  # Its memory is free for the next.
            # Files that were checked at upload are not checked again.
            written = self._table.profile if self.spec.base or inputs.has_files else None
            rows = inputs.read_columns(self._table.frame, written, self._table.share_memory)
            self._rows = inputs.specs, replace(rows, cache=self.spec.cache)
        return self._rows[1]

    def examples(self, params: Any, parts: Parts) -> tuple[Examples, Examples | None, Any]:
        # A base's weights mean something only for its own inputs, so those stay.
        if self.spec.base is None:
            specs = fit_inputs(self._selection.columns, self._table, parts.train, params)
            self._inputs = self._inputs if specs == self._inputs.specs else Inputs(specs)
        rows = self._read(self._inputs)
        if isinstance(params, FeatureParams) and self.spec.base is None:
            params = with_networks_named(params, self._inputs, rows)

        def examples_at(at: Array) -> Examples:
            return Examples(
                inputs=self._inputs,
                rows=rows.take(at),
                y=self._y if len(at) == len(self._y) else self._y[at],
                head=self.head,
                only_transformed=self._selection.only_transformed,
                base=self.spec.base,
                row_weights=weights_of(self._weights, at),
                positions=at,
                is_synthetic=np.isin(at, self.keys.on(Side.SYNTHETIC)),
                background=self.spec.tables.get("background"),
            )

        def for_training(at: Array) -> Examples:
            examples = examples_at(at)
            return self._hide_some_groups(examples) if self.keys.group_is_feature else examples

        if not len(parts.validation):
            return for_training(parts.train), None, params

        def pair(fold: Parts) -> tuple[Examples, Examples]:
            return for_training(fold.train), examples_at(fold.validation)

        def usable(folds: tuple[Parts, ...]) -> list[Parts]:
            # A fold that lacks a second class has nothing to learn.
            return [x for x in folds if self.keys.strata is None or np.ptp(self._y[x.train])]

        folds = tuple(map(pair, usable(parts.folds)))
        rotations = tuple(partial(pair, x) for x in usable(parts.rotations))
        validation = replace(examples_at(parts.validation), folds=folds, rotations=rotations)
        return for_training(parts.train), validation, params

    def _hide_some_groups(self, examples: Examples) -> Examples:
        """An unseen group counts as missing, so the fit must learn what to answer for that."""
        values, random = examples.rows.values.copy(), np.random.default_rng(self.spec.request.seed)
        is_group = [spec.name == self.keys.column for spec in examples.inputs.numeric]
        values[np.ix_(random.random(len(values)) < _HIDDEN_SHARE, is_group)] = np.nan
        return replace(examples, rows=replace(examples.rows, values=values))

    def state(self, examples: Examples, fit: Fit) -> TableState:
        return {"inputs": self._inputs.state, "head": self.head.state, "width": max(1, fit.width)}

    def outputs(self, predictor: TabularPredictor, rows: Array) -> Outputs:
        return Outputs(rows, predictor.outputs(self._read(predictor.inputs).take(rows)))

    def measure(
        self, predictor: TabularPredictor, fit: Fit, parts: Parts, extra: ExtraOutputs
    ) -> Measurement:
        inputs, seed = predictor.inputs, self.spec.request.seed
        at = parts.named() | {"train": sample_rows(parts.train, _MOST_TRAINING_ROWS_SCORED, seed)}
        y = {name: self._y[positions] for name, positions in at.items()}
        found = {"test": extra.from_origins} if extra.from_origins else {}
        found |= {x: self.outputs(predictor, at[x]) for x in at.keys() - found.keys()}
        outputs = {name: found[name].values for name in at}
        # Test rows only report. What is chosen, or what users will act on, comes from validation.
        chosen = "validation" if "validation" in at else "train"
        w = {name: weights_of(self._weights, positions) for name, positions in at.items()}
        head = self.head.tuned(y[chosen], outputs[chosen], w[chosen])
        if pooled := extra.out_of_fold:
            weights = weights_of(self._weights, pooled.rows)
            head = head.tuned_out_of_fold(self._y[pooled.rows], pooled.values, weights)
        naive: dict[str, Array | None] = dict.fromkeys(at, self._naive(parts.train))
        if extra.from_origins:
            naive["test"] = self._naive(parts.before_test)
        metrics = {x: head.metrics(y[x], outputs[x], w[x]) for x in at}
        baseline = {x: head.baseline(y[x], outputs[x], naive[x], w[x]) for x in at}
        before_test = pooled or found.get("validation")

        def findings() -> ReportFields:
            part, rows = "test" if "test" in at else chosen, self._read(inputs)
            some, truth, answers = rows.take(at[chosen]), y[part], outputs[part]
            places, units = self._positions[at[chosen]], self.keys.units(at[part])
            mistakes = analyze(head, inputs, some, y[chosen], outputs[chosen], places)
            checks = head.checks(inputs, rows, self._y) + head.check_answers(
                self._y, truth, answers
            )
            result = ReportFields(
                intervals=head.intervals(truth, answers, metrics[part], units, w[part]),
                evaluation={"rows": part, **head.breakdown(truth, answers, w[part]), **mistakes},
                importances=importances(predictor, head, some, y[chosen], w[chosen], seed),
                left_out=self._selection.left_out,
                checks=self._check_copies() + checks,
                warnings=fit.warnings,
            )
            if head.has_intervals:
                checked = self._calibration().check(before_test, found.get("test"))
                result["prediction_intervals"] = checked
            if self._weights is not None:
                plain = head.metrics(truth, answers)
                margins = head.intervals(truth, answers, plain, units)
                result["unweighted"] = Figures(metrics=plain, intervals=margins)
            return result

        return Measurement(
            head.objective,
            metrics,
            baseline,
            findings,
            tuned={"head": head.state},
            validation=found.get("validation"),
            held_out=Outputs.join([x for x in (found.get("test"), before_test) if x]),
        )

    def _naive(self, rows: Array) -> Array | None:
        return self.head.naive_output(self._y[rows], weights_of(self._weights, rows))

    def _calibration(self) -> Calibration:
        return Calibration(self._inputs, self._read(self._inputs).values, self._y, self._weights)

    def describe_served(
        self, rows: Array, served: Callable[[], TabularPredictor], found: ReportFields
    ) -> ReportFields:
        seed, predictor = self.spec.request.seed, served()
        if predictor.inputs.is_one_file:
            return {}
        some = self._read(self._inputs).take(sample_rows(rows, MOST_SAMPLED_ROWS, seed))
        columns = [x.column for x in found["importances"]]
        read = row_reader(predictor.inputs, some)
        return ReportFields(
            partial_dependence=partial_dependence(predictor, some, columns, seed),
            latency_ms=milliseconds(lambda: predictor.predict(read(), PredictOptions())),
        )

    def _check_copies(self) -> list[Check]:
        if not (copied := self.plan.repeats.copied):
            return []
        detail = f"Duplicate rows: {copied:,}."
        if self.keys.is_predefined:
            detail += " Where twins lie on different sides, the figures are too good."
        elif self.keys.groups is self.plan.repeats.groups:
            detail += " Each stays with its twins on one side of the split."
        return [Check(code="duplicate_rows", detail=detail)]

    def archive(self, fit: Fit, rows: Array, tuned_on: Array) -> TableArchive:
        fingerprints, by_time = self.plan.fingerprints, self.keys.times is not None
        return {
            "fingerprints": np.sort(
                fingerprints[rows] if fit.fingerprints is None else fit.fingerprints
            ),
            "naive": self._naive(rows),
            "weight": self._table.weight,
            "weights": fit.archive,
            "tuned_on": fingerprints[np.setdiff1d(tuned_on, rows, assume_unique=True)],
            "repeats_are_common": self.plan.repeats.are_common(len(self._y)),
            "group": self.keys.group_column,
            "time": self.keys.column if by_time else None,
        }

    def signature(self, state: TableState) -> Signature:
        return Signature(inputs=state["inputs"], **type(self.head)(state["head"]).signature())

    def numbered(
        self, fit: Fit, state: State, measured: State, findings: ReportFields
    ) -> tuple[Fit, State]:
        if (renumber := self.spec.family.renumber) is None:
            return fit, {}
        live, asked = self.spec.live, self.spec.request.numbering
        live = live if live and live["task"] == self.spec.task else None
        numbering, of_measured = number_clusters(state, measured, live, self._table, asked)
        sizes = findings["evaluation"]["cluster_rows"]
        findings["evaluation"]["cluster_rows"] = [sizes[i] for i in np.argsort(of_measured)]
        return renumber(fit, np.array(numbering.numbers)), {"numbering": numbering.model_dump()}

    def reference(
        self, rows: Array, served: Callable[[], TabularPredictor], held_out: Outputs | None
    ) -> State:
        """Typical rows for explanations, residuals for intervals, and histograms for drift."""
        inputs, seed = self._inputs, self.spec.request.seed
        every = self._read(inputs)
        state: State = {"typical": typical_rows(every, rows, seed)}
        if self.head.has_intervals and held_out:
            state["intervals"] = self._calibration().fit(held_out)
        state |= input_histograms(inputs, every, rows, self.plan, seed)
        return state | prediction_histograms(served(), every, rows, self.plan, held_out, seed)

    def seen_by(self, version: Artifact, rows: Array) -> Array:
        return seen_by_live(version, self.spec.task, self._table)[rows]

    def for_comparison(self, state: State, learned: Array, test: Array) -> tuple[State, Table]:
        return state, self._table.take(test)


DATA = TableData
