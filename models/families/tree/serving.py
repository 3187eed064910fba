"""Predictions and exact explanations for every family that the tree engine serves."""

import numpy as np

from models.arrays import Array, State
from models.families.links import probabilities
from models.features.inputs import Inputs
from models.features.native import NativeEncoder
from models.features.rows import Rows
from models.insight.explain import Explainer, sum_by_input
from models.tasks.tabular.predictor import Estimator


def _averaged(weights: State) -> int:
    """A forest takes the mean of its trees. Boosting, which alone states `logits`, adds them."""
    return 1 if "logits" in weights else len(weights["trees"]["trees"])


def load(inputs: Inputs, weights: State) -> Estimator:
    from models.kernels.trees import TreeEnsemble  # Numba is imported on first need.

    encoder = NativeEncoder.load(inputs, weights["encoder"])
    ensemble = TreeEnsemble(weights["trees"])
    if weights.get("logits"):
        return lambda rows: probabilities(ensemble(encoder.encode(rows)))
    count = _averaged(weights)
    return lambda rows: ensemble(encoder.encode(rows)) / count


def explainer(inputs: Inputs, weights: State, typical: Rows) -> Explainer:
    from models.kernels.shapley import shapley_values  # Numba is imported on first need.
    from models.kernels.trees import TreeEnsemble

    encoder, layout = NativeEncoder.load(inputs, weights["encoder"]), weights["trees"]
    # Features from the same columns, such as the parts of a date, are one player.
    players: dict[tuple[str, ...], int] = {}
    numbered = [players.setdefault(x.sources, len(players)) for x in encoder.features]
    player_of = np.array(numbered, np.uint32)
    by_input = sum_by_input(inputs, list({x.sources: x for x in encoder.features}.values()))
    references = np.ascontiguousarray(encoder.encode(typical))
    scale = 1 / _averaged(weights)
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

    return Explainer(explain, logits=weights.get("logits", False))
