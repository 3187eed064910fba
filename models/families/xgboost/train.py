"""Boost with XGBoost, stopping early on the validation rows."""

from dataclasses import dataclass, field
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
    cells = len(examples) * len(encoder.features)
    # A second thread pays sooner here than in the other families.
    threads = run.threads_for(4 * cells)
    machine = {"nthread": threads, "seed": run.seed, "device": _device(cells)}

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

    def boost(candidate: XgboostParams, run: Run) -> _Boosted:
        matrices = [x for x in (training, held_out) if x is not None]
        result = _Boosted(
            xgboost.Booster(target.settings(candidate) | machine, matrices), candidate
        )
        most, patience = candidate.n_estimators or 0, candidate.early_stopping_rounds or np.inf
        for done in range(1, most + 1):
            result.booster.update(training, done - 1)
            if held_out is None:
                run.report(done / most)
                continue
            loss = float(result.booster.eval(held_out).rpartition(":")[2]) * target.scale
            run.report(done / most, done, validation=loss)
            result.note(loss)
            if done - result.best_round >= patience:
                break
        return result

    results = (
        boost(x, run.within(i / len(tried), (i + 1) / len(tried))) for i, x in enumerate(tried)
    )
    best = min(results, key=lambda result: result.best_loss)
    stopped = best.history and params.early_stopping_rounds
    rounds = best.best_round if stopped else best.booster.num_boosted_rounds()
    return to_fit(best.booster, rounds, encoder, target, best.params, best.history)


@dataclass
class _Boosted:
    booster: Any
    params: XgboostParams
    #: Each round's validation loss, in the target's units.
    history: list[float] = field(default_factory=list)
    best_loss: float = np.inf
    best_round: int = 0

    def note(self, loss: float) -> None:
        self.history.append(loss)
        # Where the loss only creeps toward zero, more rounds add nothing but time.
        least = _SMALLEST_GAIN * self.history[0] * (self.params.learning_rate or 0)
        if not self.best_round or loss < self.best_loss - least:
            self.best_loss, self.best_round = loss, len(self.history)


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
    target: Target,
    params: XgboostParams,
    history: list[float],
) -> Fit:
    if rounds < booster.num_boosted_rounds():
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
