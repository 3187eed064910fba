"""Boost with XGBoost, stopping early on the validation rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import xgboost

from models.arrays import Array
from models.families.selection import EarlyStopping
from models.families.tree.serving import BoosterWeights
from models.families.xgboost import FAMILY, XgboostParams
from models.families.xgboost.defaults import candidates
from models.families.xgboost.objective import Objective, constraints
from models.family import Fit, Outputs
from models.features.native import NativeEncoder
from models.run import Run
from models.tasks.tabular.examples import Examples

_CELLS_FOR_A_GPU = 2_000_000
#: Plain validation rows are scored twice as fast as binned ones, and take eight times the memory.
_MOST_PLAIN_CELLS = 5_000_000
_SMALLEST_GAIN = 1e-3
#: The refit has more rows, which bear this share more rounds than were best on validation.
_MORE_ROUNDS_FOR_REFIT = 0.25


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: XgboostParams, run: Run
) -> Fit[XgboostParams, BoosterWeights]:
    objective = Objective(examples, params)
    tried = candidates(params, len(examples), examples.classes, validation is not None)
    if validation is None or not (validation.folds and params.early_stopping_rounds):
        problem = _BoostingProblem(examples, validation, params, objective, run)
        stopping, best, (booster,) = best_attempt(partial(_boost, [problem]), tried, run)
        return to_fit(booster, stopping, best, problem.encoder, objective, problem.complete)

    folds = [_BoostingProblem(*fold, params, objective, run) for fold in validation.folds]
    stopping, best, boosters = best_attempt(partial(_boost, folds), tried, run.within(0, 0.9))
    held_out = []
    for (_, rest), fold, booster in zip(validation.folds, folds, boosters, strict=True):
        predicted = booster.predict(fold.held_out, iteration_range=(0, _rounds_kept(stopping)))
        held_out.append(Outputs(rest.positions, objective.outputs(predicted)))
    problem, booster = folds[0], boosters[0]
    if validation.folds[0][0].rows is not examples.rows:
        problem = _BoostingProblem(examples, None, params, objective, run)
        settled = _with_rounds(best, _rounds_kept(stopping))
        (booster,) = _boost([problem], settled, EarlyStopping(), run.within(0.9, 1))
    found = to_fit(booster, stopping, best, problem.encoder, objective, problem.complete)
    return replace(found, out_of_fold=Outputs.join(held_out))


class _Booster(xgboost.Booster):
    """XGBoost compares the features' names in every round, which is a third of a small fit."""

    _has_features = False

    def _assign_dmatrix_features(self, data: xgboost.DMatrix) -> None:
        if not self._has_features:
            super()._assign_dmatrix_features(data)
            self._has_features = True


class _BoostingProblem:
    """One training set and its validation set, in XGBoost's form."""

    def __init__(
        self,
        train: Examples,
        validation: Examples | None,
        params: XgboostParams,
        objective: Objective,
        run: Run,
    ) -> None:
        self.encoder, x = train.tree_features(params, params.target_means_from, run.seed)
        self.objective, self.complete = objective, ~np.isnan(x.min(axis=0))
        # A second thread pays sooner here than in the other families.
        threads = run.threads_for(4 * x.size)
        self._fixed = {"nthread": threads, "seed": run.seed, "device": _device(x.size)}
        self._fixed |= constraints(train, params, self.encoder.features)

        options = feature_options(self.encoder, params)

        def of(part: Examples) -> dict[str, Any]:
            weights = part.weights(params.class_weight)
            return options | {
                "label": objective.labels(part.y),
                "weight": weights,
                "nthread": threads,
            }

        self.training: Any = xgboost.QuantileDMatrix(x, **of(train))
        self.held_out: Any = None
        if validation is not None:
            x, fields = self.encoder.encode_for_training(validation.rows), of(validation)
            if x.size > _MOST_PLAIN_CELLS:
                self.held_out = xgboost.QuantileDMatrix(x, ref=self.training, **fields)
            else:
                del fields["max_bin"]
                self.held_out = xgboost.DMatrix(x, **fields)

    def new_booster(self, params: XgboostParams) -> Any:
        matrices = [x for x in (self.training, self.held_out) if x is not None]
        return _Booster(self.objective.settings(params) | self._fixed, matrices)

    def loss(self, booster: Any) -> float:
        return float(booster.eval(self.held_out).rpartition(":")[2]) * self.objective.scale


def _boost(
    problems: list[_BoostingProblem], params: XgboostParams, stopping: EarlyStopping, run: Run
) -> list[Any]:
    """A booster for each problem, trained in lockstep and stopped by their mean loss."""
    pairs, most = [(x, x.new_booster(params)) for x in problems], params.n_estimators or 0
    for done in range(1, most + 1):
        for problem, booster in pairs:
            booster.update(problem.training, done - 1)
        if problems[0].held_out is None:
            run.report(done / most)
            continue
        stopping.record(fmean(problem.loss(booster) for problem, booster in pairs))
        run.report(done / most, done, validation=stopping.losses[-1])
        if stopping.should_stop or run.should_finish():
            break
    return [booster for _, booster in pairs]


def _device(cells: int) -> str:
    """A GPU pays only on a large table. Where none is present, XGBoost takes the CPU itself."""
    return "cuda" if cells >= _CELLS_FOR_A_GPU and xgboost.build_info()["USE_CUDA"] else "cpu"


def feature_options(encoder: NativeEncoder, params: XgboostParams) -> dict[str, Any]:
    kinds = ["c" if levels else "q" for levels in encoder.levels]
    return {"feature_types": kinds, "enable_categorical": True, "max_bin": params.max_bin}


#: Returns what it boosted, and records each round's validation loss in the target's units.
type Boost = Callable[[XgboostParams, EarlyStopping, Run], Any]


def best_attempt(
    boost: Boost, tried: list[XgboostParams], run: Run
) -> tuple[EarlyStopping, XgboostParams, Any]:
    def attempt(number: int, params: XgboostParams) -> tuple[EarlyStopping, XgboostParams, Any]:
        # Where the loss only creeps toward zero, more rounds add nothing but time.
        least = _SMALLEST_GAIN * (params.learning_rate or 0)
        more = _MORE_ROUNDS_FOR_REFIT * bool(run.refits)
        stopping = EarlyStopping(params.early_stopping_rounds or np.inf, 0, least, more)
        share = run.within(number / len(tried), (number + 1) / len(tried))
        return stopping, params, boost(params, stopping, share)

    results = (attempt(number, params) for number, params in enumerate(tried))
    return min(results, key=lambda result: result[0].best_loss)


def _rounds_kept(stopping: EarlyStopping) -> int:
    return min(round(stopping.best_step * (1 + stopping.patience_share)), len(stopping.losses))


def _with_rounds(params: XgboostParams, rounds: int) -> XgboostParams:
    return params.model_copy(update={"n_estimators": rounds, "early_stopping_rounds": None})


def to_fit(
    booster: Any,
    stopping: EarlyStopping,
    params: XgboostParams,
    encoder: NativeEncoder,
    objective: Objective,
    complete: Array | None = None,
) -> Fit[XgboostParams, BoosterWeights]:
    if params.early_stopping_rounds and 0 < _rounds_kept(stopping) < booster.num_boosted_rounds():
        booster = booster[: _rounds_kept(stopping)]
    return Fit(
        weights=objective.weights(booster, encoder, complete),
        params=_with_rounds(params, booster.num_boosted_rounds()),
        width=len(encoder.features),
        choices={"validation_history": stopping.losses} if stopping.losses else {},
        archive={
            "booster": np.frombuffer(booster.save_raw("ubj"), np.uint8),
            "center": objective.center,
            "scale": objective.scale,
        },
    )
