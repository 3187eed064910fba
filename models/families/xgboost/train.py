"""Boost with XGBoost, stopping early on the validation rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import xgboost

from models.families.selection import EarlyStopping
from models.families.tree.serving import BoosterWeights
from models.families.xgboost import FAMILY, SMALLEST_NUMBER, XgboostParams
from models.families.xgboost.convert import convert
from models.family import Fit
from models.features.native import NativeEncoder
from models.run import Run
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import Examples

_CELLS_FOR_A_GPU = 2_000_000
_SMALL_TABLE_ROWS = 10_000
_SMALLEST_GAIN = 1e-3
_ENCODING_PARAMS = {"transforms", "max_categories", "max_terms", "class_weight"}
_LOOP_PARAMS = {"n_estimators", "early_stopping_rounds"}


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: XgboostParams, run: Run
) -> Fit[XgboostParams, BoosterWeights]:
    objective = Objective(examples)
    problem = _Problem(examples, validation, params, objective, run)
    tried, choices = candidates(params, len(examples), validation is not None), {}
    if validation is not None and validation.folds and params.early_stopping_rounds:
        folds = [_Problem(*fold, params, objective, run) for fold in validation.folds]
        stopping, best, _ = best_attempt(partial(_boost, folds), tried, run.within(0, 0.9))
        tried, choices = [_with_rounds(best, stopping.best_step)], _history(stopping)
        problem.held_out, run = None, run.within(0.9, 1)
    found = best_fit(partial(_boost, [problem]), tried, problem.encoder, objective, run)
    return replace(found, choices=choices or found.choices)


class _Booster(xgboost.Booster):
    """XGBoost compares the features' names in every round, which is a third of a small fit."""

    _has_features = False

    def _assign_dmatrix_features(self, data: xgboost.DMatrix) -> None:
        if not self._has_features:
            super()._assign_dmatrix_features(data)
            self._has_features = True


class _Problem:
    """One training set and its validation set, in XGBoost's form."""

    def __init__(
        self,
        train: Examples,
        validation: Examples | None,
        params: XgboostParams,
        objective: Objective,
        run: Run,
    ) -> None:
        self.encoder = NativeEncoder.fit(train.feature_extractor(params), train.rows)
        self.objective = objective
        cells = len(train) * len(self.encoder.features)
        # A second thread pays sooner here than in the other families.
        threads = run.threads_for(4 * cells)
        self._machine = {"nthread": threads, "seed": run.seed, "device": _device(cells)}

        def matrix(part: Examples, reference: Any = None) -> Any:
            return xgboost.QuantileDMatrix(
                self.encoder.encode_for_training(part.rows),
                (part.y - objective.center) / objective.scale,
                weight=part.weights(params.class_weight),
                **feature_options(self.encoder, params),
                ref=reference,
                nthread=threads,
            )

        self.training = matrix(train)
        self.held_out = None if validation is None else matrix(validation, self.training)

    def new_booster(self, params: XgboostParams) -> Any:
        matrices = [x for x in (self.training, self.held_out) if x is not None]
        return _Booster(self.objective.settings(params) | self._machine, matrices)

    def loss(self, booster: Any) -> float:
        return float(booster.eval(self.held_out).rpartition(":")[2]) * self.objective.scale


def _boost(
    problems: list[_Problem], params: XgboostParams, stopping: EarlyStopping, run: Run
) -> Any:
    """A booster for each problem, in step and stopped by their mean loss. Returns the first."""
    pairs, most = [(x, x.new_booster(params)) for x in problems], params.n_estimators or 0
    for done in range(1, most + 1):
        for problem, booster in pairs:
            booster.update(problem.training, done - 1)
        if problems[0].held_out is None:
            run.report(done / most)
            continue
        stopping.record(fmean(problem.loss(booster) for problem, booster in pairs))
        run.report(done / most, done, validation=stopping.losses[-1])
        if stopping.should_stop:
            break
    return pairs[0][1]


def _device(cells: int) -> str:
    """A GPU pays only on a large table. Where none is present, XGBoost takes the CPU itself."""
    return "cuda" if cells >= _CELLS_FOR_A_GPU and xgboost.build_info()["USE_CUDA"] else "cpu"


def feature_options(encoder: NativeEncoder, params: XgboostParams) -> dict[str, Any]:
    kinds = ["c" if levels else "q" for levels in encoder.levels]
    return {"feature_types": kinds, "enable_categorical": True, "max_bin": params.max_bin}


#: Returns a booster, and records each round's validation loss in the target's units.
type Boost = Callable[[XgboostParams, EarlyStopping, Run], Any]


def best_attempt(
    boost: Boost, tried: list[XgboostParams], run: Run
) -> tuple[EarlyStopping, XgboostParams, Any]:
    def attempt(number: int, params: XgboostParams) -> tuple[EarlyStopping, XgboostParams, Any]:
        # Where the loss only creeps toward zero, more rounds add nothing but time.
        least = _SMALLEST_GAIN * (params.learning_rate or 0)
        stopping = EarlyStopping(params.early_stopping_rounds or np.inf, tolerance_of_first=least)
        share = run.within(number / len(tried), (number + 1) / len(tried))
        return stopping, params, boost(params, stopping, share)

    results = (attempt(number, params) for number, params in enumerate(tried))
    return min(results, key=lambda result: result[0].best_loss)


def _with_rounds(params: XgboostParams, rounds: int) -> XgboostParams:
    return params.model_copy(update={"n_estimators": rounds, "early_stopping_rounds": None})


def _history(stopping: EarlyStopping) -> dict[str, list[float]]:
    return {"validation_history": stopping.losses} if stopping.losses else {}


def best_fit(
    boost: Boost, tried: list[XgboostParams], encoder: NativeEncoder, objective: Objective, run: Run
) -> Fit[XgboostParams, BoosterWeights]:
    stopping, params, booster = best_attempt(boost, tried, run)
    if params.early_stopping_rounds and 0 < stopping.best_step < booster.num_boosted_rounds():
        booster = booster[: stopping.best_step]
    trees = convert(booster, encoder.levels, objective.center, objective.scale)
    return Fit(
        weights={"encoder": encoder.state, "trees": trees, "logits": objective.classes > 0},
        params=_with_rounds(params, booster.num_boosted_rounds()),
        width=len(encoder.features),
        choices=_history(stopping),
        archive={
            "booster": np.frombuffer(booster.save_raw("ubj"), np.uint8),
            "center": objective.center,
            "scale": objective.scale,
        },
    )


def candidates(params: XgboostParams, rows: int, validated: bool) -> list[XgboostParams]:
    """The params with their defaults filled in, once for each depth to try."""
    stops_early = validated and params.early_stopping_rounds is not None
    small = rows < _SMALL_TABLE_ROWS
    defaults = {
        "n_estimators": 1_000 if stops_early else 100,
        "learning_rate": (0.1 if small else 0.2) if stops_early else 0.3,
        "min_child_weight": 0.0 if rows < FEWEST_ROWS_TO_SPLIT else 1.0,
    }
    filled = {name: value for name, value in defaults.items() if getattr(params, name) is None}
    depths = [params.max_depth] if params.max_depth else [3, 6] if small and stops_early else [6]
    return [params.model_copy(update=filled | {"max_depth": depth}) for depth in depths]


def _single_precision(penalty: float) -> float:
    return 0.0 if penalty < SMALLEST_NUMBER else min(penalty, 1e30)


class Objective:
    """XGBoost works in single precision and ignores tiny gains, so a number is standardized."""

    def __init__(self, examples: Examples) -> None:
        self.classes = examples.classes
        self.center, self.scale = examples.target_scaling()

    def settings(self, params: XgboostParams) -> dict[str, Any]:
        settings = params.model_dump(exclude=_ENCODING_PARAMS | _LOOP_PARAMS)
        settings["gamma"] = _single_precision(params.gamma / self.scale / self.scale)
        settings["reg_alpha"] = _single_precision(params.reg_alpha / self.scale)
        settings["grow_policy"] = "lossguide" if params.max_leaves else "depthwise"
        if self.classes > 2:
            return settings | {"objective": "multi:softprob", "num_class": self.classes}
        return settings | {"objective": "binary:logistic" if self.classes else "reg:squarederror"}
