"""What `xgboost` takes for the params that a request leaves open."""

from typing import Any

from models.families.xgboost import XgboostParams
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import FEW_CLASSES

_SMALL_TABLE_ROWS = 10_000
#: A row's curvature is about 1 / classes, so with many, the usual limits on a leaf stop it early.
FOR_MANY_CLASSES = {"min_child_weight": 0.0, "reg_lambda": 0.02, "colsample_bynode": 0.15}


def candidates(
    params: XgboostParams, rows: int, classes: int, validated: bool
) -> list[XgboostParams]:
    """The params with their defaults filled in, once for each setting to try."""
    defaults: dict[str, Any] = {
        "n_estimators": 100,
        "learning_rate": 0.3,
        "max_depth": 6,
        "min_child_weight": 0.0 if rows < FEWEST_ROWS_TO_SPLIT else 1.0,
        "reg_lambda": 1.0,
        "subsample": 1.0,
        "colsample_bynode": 1.0,
    }
    tried: list[dict[str, Any]] = [{}]
    if validated and params.early_stopping_rounds is not None:
        defaults |= {"n_estimators": 1_000, "learning_rate": 0.2}
        if rows < _SMALL_TABLE_ROWS:
            defaults |= {"learning_rate": 0.06, "subsample": 0.8, "colsample_bynode": 0.4}
            tried = [{"max_depth": 2, "learning_rate": 0.12}, {"max_depth": 5}]
        if classes > FEW_CLASSES:
            # Each round has a tree for every class, so the steps are large.
            quick = {"max_depth": 4, "learning_rate": 0.2}
            tried = [FOR_MANY_CLASSES | quick, quick if rows < _SMALL_TABLE_ROWS else {}]
    given = {name for name in defaults if getattr(params, name) is not None}
    filled = ({x: y for x, y in (defaults | each).items() if x not in given} for each in tried)
    return [
        params.model_copy(update=dict(x)) for x in dict.fromkeys(tuple(x.items()) for x in filled)
    ]
