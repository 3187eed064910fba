"""What `auto` tries, in order: quick and reliable first, then slower and more varied."""

from typing import Any, Literal

import numpy as np

from models.families.auto import Member

_RANDOM_CANDIDATES = 24
#: Some tables reward splits on rare values, and others punish them.
_FINE = {"min_child_weight": 0.1, "max_cat_to_onehot": 64}
_SMOOTH = {"min_child_weight": 10, "max_bin": 256}


def _boosting(depth: int, rate: float, **rest: Any) -> Member:
    patience = round(3 / rate)
    fixed = {"n_estimators": 4_000, "early_stopping_rounds": patience, "max_bin": 1_024}
    return Member(family="xgboost", params=fixed | dict(rest, max_depth=depth, learning_rate=rate))


def portfolio(classes: int, rows: int, numbers: int, seed: int) -> list[Member]:
    linear_family: Literal["linear", "logistic"] = "logistic" if classes else "linear"
    # Small steps are only worth their time on tables that are not huge.
    rate = 0.05 if rows < 200_000 else 0.15
    candidates = [
        _boosting(5, 0.25, max_bin=256),
        Member(family=linear_family),
        _boosting(6, rate, colsample_bytree=0.5, **_FINE),
        _boosting(16, rate, max_leaves=48, colsample_bytree=0.8, **_SMOOTH),
        _boosting(2, 2 * rate, subsample=0.8, colsample_bynode=0.5),
        _boosting(4, 1.4 * rate, colsample_bytree=0.6, **_FINE),
        _boosting(8, rate, subsample=0.8, colsample_bytree=0.8, reg_lambda=10, **_SMOOTH),
        _boosting(6, rate, colsample_bynode=0.3),
        Member(family="forest", params={"n_estimators": 60}),
    ]
    if 0 < numbers <= 20:
        candidates.append(Member(family=linear_family, params={"degree": 2}))
    random = np.random.default_rng(seed)
    for _ in range(min(_RANDOM_CANDIDATES, rows // 100)):
        drawn = {
            "subsample": random.uniform(0.6, 1),
            "colsample_bytree": random.uniform(0.5, 1),
            "colsample_bynode": random.uniform(0.3, 1),
            "min_child_weight": 10 ** random.uniform(-0.7, 1.3),
            "reg_lambda": 10 ** random.uniform(-0.5, 1.5),
        }
        rounded = {name: round(value, 2) for name, value in drawn.items()}
        candidates.append(_boosting(int(random.integers(3, 11)), rate * 0.7, **rounded))
    return candidates
