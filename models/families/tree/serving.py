"""Predictions and exact explanations for every family that the tree engine serves."""

from typing import NotRequired, TypedDict

import numpy as np

from models.arrays import Array
from models.families.links import probabilities
from models.features.inputs import Inputs
from models.features.native import NativeEncoder, NativeState
from models.features.rows import Rows
from models.insight.explain import Explainer, sum_by_input
from models.kernels.tree_layout import FlatTrees
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.target_link import TargetLink


class TreeWeights(TypedDict):
    encoder: NativeState
    trees: FlatTrees


class BoosterWeights(TreeWeights):
    #: Whether the trees add up to a classifier's logits.
    logits: bool
    link: NotRequired[TargetLink]


def _sums(inputs: Inputs, weights: TreeWeights) -> Estimator:
    from models.kernels.trees import TreeEnsemble  # Numba is imported on first need.

    encoder = NativeEncoder.load(inputs, weights["encoder"])
    ensemble = TreeEnsemble(weights["trees"])
    return lambda rows: ensemble(encoder.encode(rows))


def load_forest(inputs: Inputs, weights: TreeWeights) -> Estimator:
    sums, count = _sums(inputs, weights), len(weights["trees"]["trees"])
    return lambda rows: sums(rows) / count


def load_booster(inputs: Inputs, weights: BoosterWeights) -> Estimator:
    sums = _sums(inputs, weights)
    return (lambda rows: probabilities(sums(rows))) if weights["logits"] else sums


def explain_forest(inputs: Inputs, weights: TreeWeights, typical: Rows) -> Explainer:
    return _explainer(inputs, weights, typical, 1 / len(weights["trees"]["trees"]), logits=False)


def explain_booster(inputs: Inputs, weights: BoosterWeights, typical: Rows) -> Explainer:
    return _explainer(inputs, weights, typical, 1.0, weights["logits"])


def _explainer(
    inputs: Inputs, weights: TreeWeights, typical: Rows, scale: float, logits: bool
) -> Explainer:
    from models.kernels.shapley import shapley_values  # Numba is imported on first need.
    from models.kernels.trees import TreeEnsemble

    encoder, layout = NativeEncoder.load(inputs, weights["encoder"]), weights["trees"]
    # Features from the same columns, such as the parts of a date, are one player.
    players: dict[tuple[str, ...], int] = {}
    numbered = [players.setdefault(x.sources, len(players)) for x in encoder.features]
    player_of = np.array(numbered, np.uint32)
    by_input = sum_by_input(inputs, list({x.sources: x for x in encoder.features}.values()))
    references = np.ascontiguousarray(encoder.encode(typical))
    ensemble = TreeEnsemble(layout)
    bases = ensemble(references).mean(axis=0) * scale
    nodes, tables, values, trees, *_ = ensemble.arrays
    turns = np.zeros(len(nodes), np.uint32)

    def explain(rows: Rows, wanted: Array) -> tuple[Array, Array]:
        x = np.ascontiguousarray(encoder.encode(rows))
        parts = shapley_values(
            x, references, wanted, player_of, nodes, tables, values, trees, turns
        )
        return bases[wanted], by_input(parts) * scale

    return Explainer(explain, logits)
