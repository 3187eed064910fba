"""A task and its params, in XGBoost's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from models.arrays import Array
from models.column_types.base import Feature
from models.families.tree.serving import BoosterWeights
from models.families.xgboost import SMALLEST_NUMBER, XgboostParams
from models.families.xgboost.convert import convert
from models.features.native import NativeEncoder
from models.tasks.tabular.examples import FEW_CLASSES, Examples
from models.tasks.tabular.target_link import floor_link, log_link, unlink

_PASSED_ON = {"max_depth", "learning_rate", "min_child_weight", "subsample", "reg_lambda"}
_PASSED_ON |= {"colsample_bytree", "colsample_bynode", "max_bin", "max_leaves", "max_cat_to_onehot"}
_OBJECTIVES = {
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "poisson": "count:poisson",
    "tweedie": "reg:tweedie",
}


def _single_precision(penalty: float) -> float:
    return 0.0 if penalty < SMALLEST_NUMBER else min(penalty, 1e30)


def constraints(
    examples: Examples, params: XgboostParams, features: Sequence[Feature]
) -> dict[str, Any]:
    signs = examples.directions(params.monotone, features)
    return {"monotone_constraints": tuple(signs.tolist())} if signs.any() else {}


class Objective:
    """XGBoost works in single precision and ignores tiny gains, so a number is standardized."""

    def __init__(self, examples: Examples, params: XgboostParams) -> None:
        self.classes, self._has_log_link, y = examples.classes, params.has_log_link, examples.y
        self.center, self.scale = examples.target_scaling(self._has_log_link)
        #: A sum of trees can fall below every target, which makes a price negative.
        is_bounded = examples.link is None and examples.head.state.get("lowest", -1) >= 0
        self._floor = floor_link(float(y.min())) if is_bounded else None

    def labels(self, y: Array) -> Array:
        return ((y - self.center) / self.scale).astype(np.float32)

    def outputs(self, predicted: Array) -> Array:
        """From XGBoost's own predictions."""
        columns = predicted.reshape(len(predicted), -1).astype(float)
        if self.classes == 2:
            return np.hstack([1 - columns, columns])
        return unlink(self._floor, columns * self.scale + self.center)

    def weights(
        self, booster: Any, encoder: NativeEncoder, complete: Array | None
    ) -> BoosterWeights:
        scaling = (0.0, 1.0) if self._has_log_link else (self.center, self.scale)
        trees = convert(booster, encoder.levels, *scaling, complete)
        weights = BoosterWeights(encoder=encoder.state, trees=trees, logits=self.classes > 0)
        if link := (log_link(self.scale) if self._has_log_link else self._floor):
            weights["link"] = link
        return weights

    def settings(self, params: XgboostParams) -> dict[str, Any]:
        settings = params.model_dump(include=_PASSED_ON)
        settings["gamma"] = _single_precision(params.gamma / self.scale / self.scale)
        settings["reg_alpha"] = _single_precision(params.reg_alpha / self.scale)
        settings["grow_policy"] = "lossguide" if params.max_leaves else "depthwise"
        if self.classes and settings["reg_lambda"] < 0.1:
            # A leaf whose rows are all nearly sure would otherwise take a huge step.
            settings["max_delta_step"] = 1.0
        if self.classes > FEW_CLASSES and params.target_means_from:
            # In place of class shares, this keeps trees from fitting noise by sets of values.
            settings["max_cat_to_onehot"] = 2**30
        if self.classes > 2:
            return settings | {"objective": "multi:softprob", "num_class": self.classes}
        if params.loss == "tweedie":
            settings["tweedie_variance_power"] = params.tweedie_power
        return settings | {
            "objective": "binary:logistic" if self.classes else _OBJECTIVES[params.loss]
        }
