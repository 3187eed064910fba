"""Boost with XGBoost, stopping early on the validation rows."""

from typing import Any

import numpy as np
import xgboost

from models.families.xgboost import XgboostParams
from models.families.xgboost.convert import convert
from models.features.native import NativeEncoder
from models.run import Run
from models.tasks.base import Fit
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import Examples

_CELLS_FOR_A_GPU = 2_000_000
_SMALL_TABLE_ROWS = 10_000
_SMALLEST_GAIN = 1e-3
_OWN_PARAMS = {"transforms", "max_categories", "max_terms", "class_weight"}
_LOOP_PARAMS = {"n_estimators", "early_stopping_rounds"}


def fit(examples: Examples, validation: Examples | None, params: XgboostParams, run: Run) -> Fit:
    encoder = NativeEncoder(examples.derive(params))
    target = Target(examples)
    threads = run.threads_for(len(examples) * len(encoder.features))

    device = _device(len(examples) * len(encoder.features))

    def matrix(part: Examples, reference: Any = None) -> Any:
        return xgboost.QuantileDMatrix(
            encoder.encode_for_training(part.rows),
            (part.y - target.center) / target.scale,
            weight=part.weights(params.class_weight),
            **feature_options(encoder, params),
            ref=reference,
            nthread=threads,
        )

    training = matrix(examples)
    held_out = None if validation is None else matrix(validation, training)
    tried = candidates(params, len(examples), validation is not None)
    results = []
    for i, candidate in enumerate(tried):
        progress = _Progress(candidate, target, run.within(i / len(tried), (i + 1) / len(tried)))
        booster = xgboost.train(
            target.settings(candidate) | {"nthread": threads, "seed": run.seed, "device": device},
            training,
            candidate.n_estimators or 0,
            evals=[] if held_out is None else [(held_out, "validation")],
            verbose_eval=False,
            callbacks=[progress],
        )
        results.append((progress, booster))

    progress, booster = min(results, key=lambda result: result[0].best_loss)
    return to_fit(booster, progress.rounds, encoder, target, progress.params, progress.history)


def _device(cells: int) -> str:
    """A GPU pays only on a large table. Where none is present, XGBoost takes the CPU itself."""
    return "cuda" if cells >= _CELLS_FOR_A_GPU and xgboost.build_info()["USE_CUDA"] else "cpu"


def feature_options(encoder: NativeEncoder, params: XgboostParams) -> dict[str, Any]:
    kinds = ["c" if levels else "q" for levels in encoder.levels]
    return {"feature_types": kinds, "enable_categorical": True, "max_bin": params.max_bin}


def to_fit(
    booster: Any,
    rounds: int,
    encoder: NativeEncoder,
    target: "Target",
    params: XgboostParams,
    history: list[float],
) -> Fit:
    booster = booster[:rounds]
    settled = {"n_estimators": rounds, "early_stopping_rounds": None}
    trees = convert(booster, encoder.levels, target.center, target.scale)
    return Fit(
        weights={"encoder": encoder.state, "trees": trees, "logits": target.classes > 0},
        params=params.model_copy(update=settled),
        width=len(encoder.features),
        choices={"validation_history": history} if history else {},
        archive={
            "booster": np.frombuffer(booster.save_raw("ubj"), np.uint8),
            "center": target.center,
            "scale": target.scale,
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


class Target:
    """XGBoost works in single precision and ignores tiny gains, so a number is standardized."""

    def __init__(self, examples: Examples) -> None:
        self.classes = examples.classes
        self.center = 0.0 if self.classes else float(examples.y.mean())
        self.scale = 1.0 if self.classes else float(examples.y.std()) or 1.0

    def settings(self, params: XgboostParams) -> dict[str, Any]:
        settings = params.model_dump(exclude=_OWN_PARAMS | _LOOP_PARAMS)
        settings["gamma"] = min(params.gamma / self.scale / self.scale, 1e30)
        settings["reg_alpha"] = min(params.reg_alpha / self.scale, 1e30)
        settings["grow_policy"] = "lossguide" if params.max_leaves else "depthwise"
        if self.classes > 2:
            return settings | {"objective": "multi:softprob", "num_class": self.classes}
        return settings | {"objective": "binary:logistic" if self.classes else "reg:squarederror"}


class _Progress(xgboost.callback.TrainingCallback):
    """Reports each round's validation loss in the target's units, and stops early."""

    def __init__(self, params: XgboostParams, target: Target, run: Run) -> None:
        self.params = params
        self.history: list[float] = []
        self.best_loss = np.inf
        self.rounds = params.n_estimators or 0
        self._scale, self._run = target.scale, run

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        done = (epoch + 1) / (self.params.n_estimators or 1)
        if not evals_log:
            self._run.report(done)
            return False
        (losses,) = evals_log["validation"].values()
        self.history.append(loss := losses[-1] * self._scale)
        self._run.report(done, epoch + 1, validation=loss)
        if self.params.early_stopping_rounds is None:
            return False
        # Where the loss only creeps toward zero, more rounds add nothing but time.
        if loss < self.best_loss - _SMALLEST_GAIN * self.history[0] * (
            self.params.learning_rate or 0
        ):
            self.best_loss, self.rounds = loss, epoch + 1
        return epoch + 1 - self.rounds >= self.params.early_stopping_rounds
