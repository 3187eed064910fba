"""Grow a tree in full, then prune it to the node size that is best on validation."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from models.families.tree import FAMILY, TreeDetails, TreeNode, TreeParams
from models.families.tree.growing import Tree, TreeBuilder, node_sizes
from models.families.tree.serving import TreeWeights
from models.family import Fit
from models.features.native import NativeEncoder
from models.kernels.grow import DEPTH, FEATURE, LEFT, MISSING_RIGHT, ROWS, SIDES
from models.kernels.tree_layout import lay_out
from models.run import Run
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import Examples

_MOST_NODES_SHOWN = 20_000


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: TreeParams, run: Run
) -> Fit[TreeParams, TreeWeights]:
    with ThreadPoolExecutor(run.threads_for(examples.rows.values.size)) as pool:
        builder = TreeBuilder(examples, params, pool)
    del builder.x  # Only a forest needs more than the bins.
    features = builder.encoder.features
    min_leaf = params.min_samples_leaf or (5 if len(examples) >= 1_000 else 1)
    min_split = params.min_samples_split or 2 * min_leaf

    def grow(builder: TreeBuilder) -> Tree:
        width = len(builder.encoder.features)
        return builder.grow(np.ones(builder.rows), min_split, min_leaf, width, run.seed)

    tree, choices = grow(builder), {}
    if params.min_samples_split is None and validation is not None:
        sizes = node_sizes(min_split, len(examples))
        folds = [(TreeBuilder(part, params), rest) for part, rest in validation.folds]
        judged = [(grow(x), x.held_out(rest)) for x, rest in folds]
        judged = judged or [(tree, builder.held_out(validation))]
        errors = np.mean([rows.errors(rows.answers(x, sizes)) for x, rows in judged], axis=0)
        min_split = int(sizes[errors.argmin()])
        choices["min_samples_split_tried"] = [
            {"min_samples_split": int(size), "validation_loss": error}
            for size, error in zip(sizes, errors.tolist(), strict=True)
        ]
    tree = tree.pruned(min_split)
    classes = examples.head.signature().get("classes")
    if classes and len(examples) >= FEWEST_ROWS_TO_SPLIT:
        # One more row with the overall shares, as a small pure leaf is no proof of certainty.
        rows = tree.nodes[:, ROWS, None]
        tree.values[:] = (rows * tree.values + tree.values[0]) / (rows + 1)
    levels = builder.encoder.levels
    layout = lay_out(tree.for_serving(levels), levels, np.zeros(tree.values.shape[1]))
    details = TreeDetails(
        depth=int(tree.nodes[:, DEPTH].max()),
        leaves=int((tree.nodes[:, LEFT] < 0).sum()),
        nodes=_describe(tree, builder.encoder, classes),
    )
    settled = {"min_samples_split": min_split, "min_samples_leaf": min_leaf}
    weights = TreeWeights(encoder=builder.encoder.state, trees=layout)
    return Fit(weights, params.model_copy(update=settled), len(features), details, choices)


def _describe(tree: Tree, encoder: NativeEncoder, classes: list[Any] | None) -> list[TreeNode]:
    """Level by level, with `left` and `right` as positions in this list."""
    order, shown = [0], []
    for node in order:
        fields, values = tree.nodes[node], tree.values[node].tolist()
        entry: TreeNode = {"rows": int(fields[ROWS]), "prediction": values[0]}
        if classes:
            entry |= {"prediction": classes[int(np.argmax(values))], "probabilities": values}
        shown.append(entry)
        if fields[LEFT] < 0:
            continue
        feature = encoder.features[fields[FEATURE]]
        entry |= {"feature": feature.name, "gain": float(tree.gains[node])}
        if fields[SIDES]:
            sides = zip(feature.levels or (), tree.sides[fields[SIDES] :], strict=False)
            entry["right_if_in"] = [level for level, right in sides if right]
        else:
            entry["right_from"] = encoder.in_original_units(fields[FEATURE], tree.thresholds[node])
        entry["missing_goes"] = "right" if fields[MISSING_RIGHT] else "left"
        if len(order) < _MOST_NODES_SHOWN:
            entry |= {"left": len(order), "right": len(order) + 1}
            order += [fields[LEFT], fields[LEFT] + 1]
    return shown
