"""Exact explanations for every family that the tree engine serves."""

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs, Rows
from models.features.native import NativeEncoder
from models.insight.explain import Explainer, shares_by_input


def tree_explainer(inputs: Inputs, weights: State, typical: Rows) -> Explainer:
    from models.kernels.shapley import shapley_values  # Numba is imported on first need.
    from models.kernels.trees import TreeEnsemble

    encoder, layout = NativeEncoder.load(inputs, weights["encoder"]), weights["trees"]
    # Features from the same columns, such as the parts of a date, are one player.
    players: dict[tuple[str, ...], int] = {}
    player_of = np.array([players.setdefault(x.sources, len(players)) for x in encoder.features])
    shares = shares_by_input(inputs, list({x.sources: x for x in encoder.features}.values()))
    references = np.ascontiguousarray(encoder.encode(typical))
    # Boosting adds its trees up, and a forest takes their mean.
    scale = 1.0 if "logits" in weights else 1 / len(layout["trees"])
    bases = TreeEnsemble(layout)(references).mean(axis=0) * scale
    nodes, tables, values, trees = (
        np.require(layout[x], requirements=["C", "W"])
        for x in ("nodes", "tables", "values", "trees")
    )

    def explain(rows: Rows, wanted: Array) -> tuple[Array, Array]:
        x = np.ascontiguousarray(encoder.encode(rows))
        parts = shapley_values(x, references, wanted, player_of, nodes, tables, values, trees)
        return bases[wanted], parts @ shares * scale

    return Explainer(explain, logits=weights.get("logits", False))
