"""An XGBoost model as the node arrays of the shared tree engine."""

from itertools import chain
from typing import Any

import numpy as np
import orjson

from models.arrays import Array
from models.kernels.tree_layout import FlatTrees, Trees, lay_out


def convert(
    booster: Any,
    levels: Array,
    center: float = 0.0,
    scale: float = 1.0,
    complete: Array | None = None,
) -> FlatTrees:
    """The ensemble returns margins, times `scale`, plus `center`.

    `complete` marks the features that no training row lacked.
    """
    learner = orjson.loads(booster.save_raw("json"))["learner"]
    model = learner["gradient_booster"]["model"]
    # Stored as a prediction: a probability, a mean with a log link, or a margin per output.
    base = np.array(orjson.loads(learner["learner_model_param"]["base_score"]), float, ndmin=1)
    if learner["objective"]["name"] == "binary:logistic":
        base = base.clip(1e-6, 1 - 1e-6)
        base = np.log(base / (1 - base))
    elif learner["objective"]["name"] in ("count:poisson", "reg:tweedie"):
        base = np.log(base)
    return lay_out(_trees(model, levels, scale, complete), levels, base * scale + center)


def _trees(model: dict[str, Any], levels: Array, scale: float, complete: Array | None) -> Trees:
    def joined(field: str, kind: type = int) -> Array:
        return np.fromiter(chain.from_iterable(tree[field] for tree in model["trees"]), kind)

    # A leaf's value stands where a split's threshold would.
    conditions, features = joined("split_conditions", np.float32), joined("split_indices")
    left = joined("left_children")
    sizes = np.array([len(tree["left_children"]) for tree in model["trees"]])
    counts = [len(tree["categories_nodes"]) for tree in model["trees"]]
    coded = joined("categories_nodes") + np.repeat(np.cumsum(sizes) - sizes, counts)
    lengths = levels[features[coded]].astype(int)
    sides = np.zeros(lengths.sum(), np.uint8)
    firsts = np.repeat(np.cumsum(lengths) - lengths, joined("categories_sizes"))
    sides[firsts + joined("categories")] = 1
    is_coded = np.isin(np.arange(len(left)), coded)
    right, missing_right = joined("right_children"), ~joined("default_left", bool)
    if complete is not None:
        # XGBoost sends a gap that it never saw to one fixed side, which makes it an extreme value.
        starts, rows = np.repeat(np.cumsum(sizes) - sizes, sizes), joined("sum_hessian", float)
        heavier_right = rows[starts + right] > rows[starts + left]
        missing_right = np.where(complete[features], heavier_right, missing_right)
    return Trees(
        left=left,
        right=right,
        feature=features,
        threshold=conditions,
        missing_right=missing_right,
        coded=is_coded,
        sides=sides,
        values=conditions.astype(float)[:, None] * scale,
        sizes=sizes,
        outputs=np.array(model["tree_info"]),
    )
