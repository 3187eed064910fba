"""A table made ready for the driver: its target read, its features chosen, its vocabularies fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from models.arrays import Array, State
from models.artifact import Artifact
from models.errors import InputError, quote, quote_all
from models.family import Fit, Outputs
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.pretrained import with_networks_named
from models.features.rows import Rows
from models.features.select import fit_inputs
from models.insight import reference
from models.insight.dependence import partial_dependence
from models.insight.explain import TYPICAL_ROWS
from models.insight.importance import importances
from models.insight.latency import milliseconds, row_reader
from models.insight.mistakes import analyze
from models.insight.repeats import row_digests, row_shares, with_checksums
from models.metrics import weights_of
from models.tables.columns import Input, Names
from models.tables.table import Table
from models.tasks.base import PredictOptions
from models.tasks.fingerprints import fingerprint_rows
from models.tasks.reports import Check, Figures, Signature
from models.tasks.tabular.calibration import Calibration
from models.tasks.tabular.copies import find_seen
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.numbering import number_clusters
from models.tasks.tabular.plan import Plan, make_plan
from models.tasks.tabular.predictor import HEADS, TableState, TabularPredictor
from models.tasks.tabular.spelling import with_remedy
from models.tasks.tabular.targets import read_targets
from models.training.data import (
    Findings,
    Measurement,
    SideFits,
    TrainingData,
    TrainingSpec,
)
from models.training.split import Holdout, Parts, Side, sample_rows

#: Training metrics only show overfitting, and a sample of this size shows it as well.
_MOST_TRAINING_ROWS_SCORED = 50_000
_MOST_ROWS_FOR_DRIFT, _MOST_FILES_FOR_DRIFT = 10_000, 500
_HIDDEN_SHARE = 0.15
#: With fewer validation rows outside the commonest class, folds are used, where they cost little.
_FEWEST_OF_A_CLASS, _MOST_CELLS_FOR_FOLDS = 60, 500_000


class TableArchive(TypedDict):
    #: Of the rows that were learned from, sorted.
    fingerprints: Array
    naive: Array | None
    weights: State
    #: The rest are new in format 2. These are of the rows that settings were only chosen on.
    tuned_on: NotRequired[Array]
    repeats_are_common: NotRequired[bool]
    #: The column of the split's groups or times.
    group: NotRequired[str | None]
    time: NotRequired[str | None]
    #: The column of the rows' weights.
    weight: NotRequired[str | None]


def seen_rows(archive: TableArchive, fingerprints: Array, or_tuned_on: bool) -> Array:
    known = archive["fingerprints"]
    if or_tuned_on and "tuned_on" in archive:
        known = np.sort(np.append(known, archive["tuned_on"]))
    return find_seen(fingerprints, known, archive.get("repeats_are_common", False))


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
            # Files that the profile vouches for are not checked again.
            written = self._table.profile if self.spec.base or inputs.has_files else None
            rows = inputs.read_columns(self._table.frame, written)
            self._table.share_memory([spec.name for spec in inputs.numeric], rows.values)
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

        def some(at: Array) -> Examples:
            shared = self.head, self._selection.only_transformed, self.spec.base
            own: Any = {"row_weights": weights_of(self._weights, at), "positions": at}
            own |= {"is_synthetic": np.isin(at, self.keys.on(Side.SYNTHETIC))}
            own |= {"background": self.spec.tables.get("background")}
            return Examples(self._inputs, rows.take(at), self._y[at], *shared, **own)

        def learned(at: Array) -> Examples:
            examples = some(at)
            return self._hide_some_groups(examples) if self.keys.group_is_feature else examples

        if not len(parts.validation):
            return learned(parts.train), None, params

        def pair(fold: Parts) -> tuple[Examples, Examples]:
            return learned(fold.train), some(fold.validation)

        def usable(folds: tuple[Parts, ...]) -> list[Parts]:
            # A fold that lacks a second class has nothing to learn.
            return [x for x in folds if self.keys.strata is None or np.ptp(self._y[x.train])]

        folds = tuple(map(pair, usable(parts.folds)))
        rotations = tuple(partial(pair, x) for x in usable(parts.rotations))
        validation = replace(some(parts.validation), folds=folds, rotations=rotations)
        return learned(parts.train), validation, params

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
        self, predictor: TabularPredictor, fit: Fit, parts: Parts, side: SideFits
    ) -> Measurement:
        inputs, seed = predictor.inputs, self.spec.request.seed
        at = parts.named() | {"train": sample_rows(parts.train, _MOST_TRAINING_ROWS_SCORED, seed)}
        y = {name: self._y[positions] for name, positions in at.items()}
        found = {"test": side.later} if side.later else {}
        found |= {x: self.outputs(predictor, at[x]) for x in at.keys() - found.keys()}
        outputs = {name: found[name].values for name in at}
        # Test rows only report. What is chosen, or what users will act on, comes from validation.
        chosen = "validation" if "validation" in at else "train"
        w = {name: weights_of(self._weights, positions) for name, positions in at.items()}
        head = self.head.tuned(y[chosen], outputs[chosen], w[chosen])
        if pooled := side.out_of_fold:
            weights = weights_of(self._weights, pooled.rows)
            head = head.tuned_again(self._y[pooled.rows], pooled.values, weights)
        naive: dict[str, Array | None] = dict.fromkeys(at, self._naive(parts.train))
        if side.later:
            naive["test"] = self._naive(parts.before_test)
        metrics = {x: head.metrics(y[x], outputs[x], w[x]) for x in at}
        baseline = {x: head.baseline(y[x], outputs[x], naive[x], w[x]) for x in at}
        before_test = pooled or found.get("validation")

        def findings() -> Findings:
            part, rows = "test" if "test" in at else chosen, self._read(inputs)
            some, truth, answers = rows.take(at[chosen]), y[part], outputs[part]
            places, units = self._positions[at[chosen]], self.keys.units(at[part])
            mistakes = analyze(head, inputs, some, y[chosen], outputs[chosen], places)
            checks = head.checks(inputs, rows, self._y) + head.check_answers(
                self._y, truth, answers
            )
            result = Findings(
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

        tuned = {"head": head.state}
        held_out = filter(None, [found.get("test"), before_test])
        figures = head.objective, metrics, baseline, findings
        return Measurement(*figures, tuned, found.get("validation"), Outputs.join(list(held_out)))

    def _naive(self, rows: Array) -> Array | None:
        return self.head.naive_output(self._y[rows], weights_of(self._weights, rows))

    def _calibration(self) -> Calibration:
        return Calibration(self._inputs, self._read(self._inputs).values, self._y, self._weights)

    def describe_served(
        self, rows: Array, served: Callable[[], TabularPredictor], found: Findings
    ) -> Findings:
        seed, predictor = self.spec.request.seed, served()
        if predictor.inputs.is_one_file:
            return {}
        some = self._read(self._inputs).take(sample_rows(rows, _MOST_ROWS_FOR_DRIFT, seed))
        columns = [x.column for x in found["importances"]]
        read = row_reader(predictor.inputs, some)
        return Findings(
            partial_dependence=partial_dependence(predictor, some, columns, seed),
            latency_ms=milliseconds(lambda: predictor.predict(read(), PredictOptions())),
        )

    def _check_copies(self) -> list[Check]:
        if not (copied := self.plan.repeats.copied):
            return []
        detail = f"Duplicate rows: {copied:,}."
        if self.keys.has_own_sides:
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
            "group": None if by_time or self.keys.has_own_sides else self.keys.column,
            "time": self.keys.column if by_time else None,
        }

    def signature(self, state: TableState) -> Signature:
        return Signature(inputs=state["inputs"], **type(self.head)(state["head"]).signature())

    def numbered(
        self, fit: Fit, state: State, measured: State, findings: Findings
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
        typical = self._read(inputs).take(sample_rows(rows, TYPICAL_ROWS, seed))
        # No file is kept, so one is explained against a row that lacks it.
        texts = [[x[:2_000] if isinstance(x, str) else None for x in y] for y in typical.objects]
        state: State = {"typical": {"values": typical.values, "texts": texts}}
        if self.head.has_intervals and held_out:
            state["intervals"] = self._calibration().fit(held_out)
        every, sample = self._read(inputs), sample_rows(rows, _MOST_ROWS_FOR_DRIFT, seed)
        if inputs.numeric:
            orders = [rows[order] for order in self._orders(rows)]
            is_grouped = self.keys.times is None and not self.keys.has_own_sides
            group = self.keys.column if is_grouped else None
            state |= reference.fit_inputs(inputs, every.values, sample, orders, group)
        if inputs.has_files:
            sample = sample_rows(sample, _MOST_FILES_FOR_DRIFT, seed)
        some, predictor = every.take(sample), served()
        state["repeats"] = row_shares(row_digests(inputs, with_checksums(some)))
        head, outputs = predictor.head, predictor.outputs(some)
        if tracked := head.tracked(outputs):

            def field(outputs: Array) -> Array:
                return np.asarray(head.answer(outputs, PredictOptions())[tracked.field])

            # Another fit numbers its clusters otherwise.
            are_clusters = tracked.categories and not head.is_supervised
            unseen = outputs if are_clusters else (held_out.values if held_out else None)
            state["predicted"] = reference.fit_predictions(
                tracked,
                field(outputs),
                None if unseen is None else field(unseen),
                self._orders(sample),
            )
        return state

    def _orders(self, rows: Array) -> list[Array]:
        """The orders in which some rows may have arisen, as positions among them."""
        times = self.plan.times
        by_time = [] if times is None else [np.argsort(times[rows], kind="stable")]
        return [np.arange(len(rows)), *by_time]

    def seen_by(self, version: Artifact, rows: Array) -> Array:
        if version.state["task"] != self.spec.task:
            detail = 'The live version has another task. Set `"promote": true` and `"force": true`.'
            raise InputError("nothing_to_compare", detail)
        head = HEADS[version.state["task"]](version.state["head"])
        columns = Inputs.load(version.state["inputs"]).specs
        names = Names(self._table.frame.columns)
        if absent := [spec.name for spec in columns if names.find(spec.name) is None]:
            detail = f"The live version needs {quote_all(absent)}, so the two cannot be compared."
            raise InputError("missing_feature", detail)
        try:
            head.check_labels(self._table)
        except InputError as error:
            remedy = (
                "Train on labels as the live version writes them, or replace it with "
                '`"promote": true` and `"force": true`.'
            )
            raise with_remedy(error, remedy) from None
        fingerprints = fingerprint_rows(self._table, columns, head.targets(self._table))
        return seen_rows(cast(TableArchive, version.archive), fingerprints, or_tuned_on=True)[rows]

    def for_comparison(self, state: State, learned: Array, test: Array) -> tuple[State, Table]:
        return state, self._table.take(test)


DATA = TableData
