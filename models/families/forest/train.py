"""Grow the trees in full, then prune them to the node size that is best on validation."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil, sqrt

import numpy as np

from models.arrays import Array
from models.families.forest import FAMILY, ForestParams
from models.families.tree.growing import Tree, TreeBuilder, node_sizes
from models.families.tree.serving import TreeWeights
from models.family import Fit
from models.kernels.tree_layout import Trees, lay_out
from models.run import Run
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import Examples

#: By default nodes are kept large enough for a forest to stay near this size.
_USUAL_MOST_BYTES = 256 * 2**20
_MOST_OUT_OF_BAG_ROWS = 20_000
_MOST_TREES_IN_A_FOLD = 40
#: Up to this size, trying another number of features costs little.
_SMALL_TABLE_ROWS = 5_000


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: ForestParams, run: Run
) -> Fit[ForestParams, TreeWeights]:
    count, trees, outputs = len(examples), params.n_estimators, examples.classes or 1
    with ThreadPoolExecutor(run.threads_for(examples.rows.values.size * 10)) as pool:
        builder = TreeBuilder(examples, params, pool, params.target_means_from, run.seed)
        width = len(builder.encoder.features)
        max_features = _max_features(params, width, examples.classes)
        min_leaf = params.min_samples_leaf or 1
        most_nodes = _USUAL_MOST_BYTES / trees / (16 + 8 * outputs)
        sizes = np.array([params.min_samples_split or max(2, ceil(3 * count / most_nodes))])
        held_out = None if validation is None else builder.held_out(validation)
        if validation is not None:
            if params.min_samples_split is None:
                # One size more than a single tree gets, as many coarse trees add up to a curve.
                sizes = node_sizes(int(sizes[0]), 2 * count)[-8:]
            options = [max_features]
            if params.max_features is None and count <= _SMALL_TABLE_ROWS:
                options = sorted({max_features, min(2 * max_features, width)})
            if len(options) > 1 or (validation.folds and len(sizes) > 1):
                pairs = validation.folds or [(examples, validation)]
                each = pool.map(lambda x: _errors(x[0], x[1], params, options, sizes, run), pairs)
                best, place = np.unravel_index(
                    (mean := np.mean(list(each), axis=0)).argmin(), mean.shape
                )
                max_features, sizes = options[best], sizes[[place]] if validation.folds else sizes
        scored = np.arange(0, count, count // _MOST_OUT_OF_BAG_ROWS + 1)

        def grow(seed: int) -> tuple[Tree, Array, Array | None]:
            drawn = _bootstrap(count, seed)
            tree = builder.grow(
                drawn, int(sizes[-1]), min_leaf, max_features, seed, params.splitter == "random"
            )
            answers = held_out.answers(tree, sizes) if held_out else None
            return tree, drawn[scored] == 0, answers

        grown, out_of_bag = [], []
        totals, errors = np.zeros(1), np.zeros(1)
        seeds = np.random.default_rng(run.seed).integers(2**31, size=trees).tolist()
        for tree, left_out, answers in pool.map(grow, seeds):
            grown.append(tree)
            out_of_bag.append(np.flatnonzero(left_out))
            if held_out is None or answers is None:
                run.report(len(grown) / trees)
                continue
            totals = totals + answers
            if len(grown) % 10 == 0 or len(grown) == trees:
                errors = held_out.errors(totals / len(grown))
                run.report(len(grown) / trees, len(grown), validation=errors.min())

        size = sizes[[errors.argmin()]]
        if size[0] > sizes[-1]:
            # In place, so that no two copies of the forest are in memory.
            for number in range(trees):
                grown[number] = grown[number].pruned(int(size[0]))
        if examples.classes and count >= FEWEST_ROWS_TO_SPLIT:
            _smooth_probabilities(grown)
        votes, voters = np.zeros((len(scored), outputs)), np.zeros(len(scored))
        answered = pool.map(
            lambda tree, rows: tree.predict(builder.x, scored[rows], size)[0], grown, out_of_bag
        )
        for rows, answers in zip(out_of_bag, answered, strict=True):
            votes[rows] += answers
            voters[rows] += 1

    details = {}
    if (voted := voters > 0).any():
        mean_votes = votes[voted] / voters[voted, None]
        metrics = examples.metrics(scored[voted], mean_votes)
        details["out_of_bag"] = metrics
    levels = builder.encoder.levels
    joined = Trees.join([x.for_serving(levels) for x in grown])
    grown.clear()
    layout = lay_out(joined, levels, np.zeros(outputs))
    settled = {"min_samples_split": int(size[0]), "min_samples_leaf": min_leaf}
    params = params.model_copy(update=settled | {"max_features": max_features})
    return Fit({"encoder": builder.encoder.state, "trees": layout}, params, width, details)


def _smooth_probabilities(trees: list[Tree]) -> None:
    """Smooth the probabilities, as if one more tree answered the overall class shares.

    A unanimous vote can still be wrong, and a probability of 0 would dominate the log loss.
    """
    shares, part = np.mean([tree.values[0] for tree in trees], axis=0), 1 / max(len(trees) + 1, 50)
    for tree in trees:
        tree.values[:] = (1 - part) * tree.values + part * shares


def _bootstrap(count: int, seed: int) -> Array:
    """How often each row is drawn."""
    return np.bincount(np.random.default_rng(seed).integers(0, count, count), minlength=count)


def _errors(
    train: Examples,
    rest: Examples,
    params: ForestParams,
    options: list[int],
    sizes: Array,
    run: Run,
) -> Array:
    """One fold's validation error for each number of features, at each node size."""
    builder = TreeBuilder(train, params, None, params.target_means_from, run.seed)
    leaf, held_out = params.min_samples_leaf or 1, builder.held_out(rest)
    seeds = range(run.seed, run.seed + min(params.n_estimators, _MOST_TREES_IN_A_FOLD))

    def answers(features: int, seed: int) -> Array:
        drawn, at_random = _bootstrap(len(train), seed), params.splitter == "random"
        tree = builder.grow(drawn, int(sizes[-1]), leaf, features, seed, at_random)
        return held_out.answers(tree, sizes)

    means = (sum(answers(x, seed) for seed in seeds) / len(seeds) for x in options)
    return np.array([held_out.errors(np.asarray(x)) for x in means])


def _max_features(params: ForestParams, width: int, classes: int) -> int:
    if isinstance(params.max_features, float):
        return ceil(params.max_features * width)
    usual = round(sqrt(width)) if classes else max(3, ceil(width / 2))
    return min(params.max_features or usual, width)
