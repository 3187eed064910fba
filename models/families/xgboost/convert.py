"""An XGBoost model as the node arrays of the shared tree engine."""

from typing import Any

import numpy as np
import orjson

from models.arrays import Array, State
from models.kernels.tree_layout import Tree, lay_out


def convert(booster: Any, levels: Array, center: float = 0.0, scale: float = 1.0) -> State:
    """The ensemble returns margins, times `scale`, plus `center`."""
    learner = orjson.loads(booster.save_raw("json"))["learner"]
    model = learner["gradient_booster"]["model"]
    # Stored as a prediction: for two classes a probability, and otherwise a margin per output.
    base = np.array(orjson.loads(learner["learner_model_param"]["base_score"]), float, ndmin=1)
    if learner["objective"]["name"] == "binary:logistic":
        base = base.clip(1e-6, 1 - 1e-6)
        base = np.log(base / (1 - base))
    trees = [
        _tree(tree, output, levels, scale)
        for tree, output in zip(model["trees"], model["tree_info"], strict=True)
    ]
    return lay_out(trees, levels, base * scale + center)


def _tree(tree: dict[str, Any], output: int, levels: Array, scale: float) -> Tree:
    # A leaf's value stands where a split's threshold would.
    conditions = np.array(tree["split_conditions"], np.float32)
    features, coded = np.array(tree["split_indices"]), np.array(tree["categories_nodes"], int)
    lengths, starts = levels[features[coded]].astype(int), np.full(len(conditions), -1)
    starts[coded] = np.cumsum(lengths) - lengths
    sides = np.zeros(lengths.sum(), np.uint8)
    sides[
        np.repeat(starts[coded], tree["categories_sizes"] or 0) + np.array(tree["categories"], int)
    ] = 1
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=features,
        threshold=conditions,
        missing_right=~np.array(tree["default_left"], bool),
        category_starts=starts,
        category_sides=sides,
        values=conditions.astype(float)[:, None] * scale,
        output=output,
    )
