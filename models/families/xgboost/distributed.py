"""Boost on a Dask cluster. Each worker reads and encodes its own partitions of the table."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import dask.array
import numpy as np
import xgboost.dask

from models.arrays import Array
from models.families.selection import EarlyStopping
from models.families.xgboost import XgboostParams
from models.families.xgboost.defaults import candidates
from models.families.xgboost.objective import Objective, constraints
from models.families.xgboost.train import best_attempt, feature_options, to_fit
from models.family import Fit
from models.features.inputs import Inputs
from models.features.native import NativeEncoder, NativeState
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.training.distributed import Partition


def _encode(
    partition: Partition,
    encoder: NativeState,
    objective: Objective,
    by_class: Array,
    shift: float | None,
) -> dict[str, Array]:
    """`shift` is that of a log target."""
    rows, y, weights, fingerprints = partition.read()
    factors = by_class[y.astype(int) if objective.classes else np.zeros(len(y), int)]
    return {
        "x": NativeEncoder.load(Inputs(partition.inputs), encoder).encode_for_training(rows),
        "y": objective.labels(y if shift is None else np.log(y + shift)),
        "weight": factors if weights is None else (factors * weights).astype(np.float32),
        "fingerprints": fingerprints,
    }


@dataclass(eq=False)
class _Stopper(xgboost.callback.TrainingCallback):
    """Each worker has a copy, and all see the same losses."""

    stopping: EarlyStopping
    scale: float

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        for losses in evals_log.get("validation", {}).values():
            self.stopping.record(losses[-1] * self.scale)
        return self.stopping.should_stop


def fit(
    client: Any, sides: list[tuple[Examples, list[Partition]]], params: XgboostParams, run: Run
) -> Fit:
    """`sides` are the training rows, and then the validation rows if there are any."""
    sample = sides[0][0]
    # With so many rows a category needs no target means, and the sample's would show its targets.
    params = params.model_copy(update={"target_means_from": None})
    encoder = NativeEncoder.fit(sample.feature_extractor(params), sample.rows)
    objective = Objective(sample, params)

    def matrix(sample: Examples, partitions: list[Partition], ref: Any = None) -> tuple[Any, Array]:
        by_class = np.ones(max(sample.classes, 1), np.float32)
        if (weights := sample.weights(params.class_weight)) is not None:
            # What a row's own weight is multiplied by.
            row_weights = 1.0 if sample.row_weights is None else sample.row_weights
            by_class[sample.y.astype(int) * bool(sample.classes)] = weights / row_weights
        shared = encoder.state, objective, by_class, sample.link and sample.link["shift"]
        encoded = [client.submit(_encode, x, *shared, pure=False) for x in partitions]
        known = client.gather([client.submit(getitem, x, "fingerprints") for x in encoded])

        def joined(name: str, *width: int) -> Any:
            blocks = [
                dask.array.from_delayed(client.submit(getitem, x, name), (rows, *width), np.float32)
                for x, rows in zip(encoded, map(len, known), strict=True)
                if rows
            ]
            return dask.array.concatenate(blocks)

        x, options = joined("x", len(encoder.features)), feature_options(encoder, params)
        built = xgboost.dask.DaskQuantileDMatrix(
            client, x, joined("y"), weight=joined("weight"), ref=ref, **options
        )
        return built, np.concatenate(known)

    training, fingerprints = matrix(*sides[0])
    evals = [(matrix(*side, training)[0], "validation") for side in sides[1:]]

    def boost(candidate: XgboostParams, stopping: EarlyStopping, run: Run) -> Any:
        settings, most = objective.settings(candidate) | {"seed": run.seed}, candidate.n_estimators
        settings |= constraints(sample, params, encoder.features)
        stopper = _Stopper(replace(stopping, losses=[]), objective.scale)
        options: Any = {"evals": evals, "verbose_eval": False, "callbacks": [stopper]}
        result: Any = xgboost.dask.train(client, settings, training, most or 0, **options)
        for losses in result["history"].get("validation", {}).values():
            for loss in losses:
                stopping.record(loss * objective.scale)
        return result["booster"]

    tried = candidates(params, len(fingerprints), sample.classes, bool(evals))
    stopping, best, booster = best_attempt(boost, tried, run)
    return replace(to_fit(booster, stopping, best, encoder, objective), fingerprints=fingerprints)
