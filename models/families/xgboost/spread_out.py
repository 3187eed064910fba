"""Boost on a Dask cluster. Each worker reads and encodes its own pieces of the table."""

from typing import Any

import dask.array
import numpy as np
import xgboost.dask

from models.arrays import Array, State
from models.families.xgboost import XgboostParams
from models.families.xgboost.train import Target, candidates, feature_options, to_fit
from models.features.inputs import Inputs
from models.features.native import NativeEncoder
from models.run import Run
from models.tasks.base import Fit
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.spread_out import Reader, Recipe, SpreadOut


def _encode(
    reader: Reader, side: str, recipe: Recipe, encoder: State, target: Target, weights: Array
) -> dict[str, Array]:
    rows, y, fingerprints = recipe.read(reader, side)
    return {
        "x": NativeEncoder.load(Inputs(recipe.inputs), encoder).encode_for_training(rows),
        "y": ((y - target.center) / target.scale).astype(np.float32),
        "weight": weights[y.astype(int)] if len(weights) > 1 else np.ones(len(y), np.float32),
        "fingerprints": fingerprints,
    }


def _field(piece: dict[str, Array], name: str) -> Array:
    return piece[name]


def fit_spread_out(
    data: SpreadOut, sample: Examples, params: XgboostParams, run: Run
) -> tuple[Fit, Array]:
    """Also returns the fingerprints of the rows that were learned from."""
    client, encoder, target = data.client, NativeEncoder(sample.derive(params)), Target(sample)
    by_class = np.ones(max(sample.classes, 1), np.float32)
    if (weights := sample.weights(params.class_weight)) is not None:
        by_class[sample.y.astype(int)] = weights

    def matrix(side: str, reference: Any = None) -> tuple[Any, Array]:
        shared = (side, data.recipe, encoder.state, target, by_class)
        pieces = [client.submit(_encode, reader, *shared, pure=False) for reader in data.readers]
        known = client.gather([client.submit(_field, piece, "fingerprints") for piece in pieces])

        def joined(name: str, *width: int) -> Any:
            blocks = [
                dask.array.from_delayed(
                    client.submit(_field, piece, name), (len(own), *width), np.float32
                )
                for piece, own in zip(pieces, known, strict=True)
                if len(own)
            ]
            return dask.array.concatenate(blocks)

        x, options = joined("x", len(encoder.features)), feature_options(encoder, params)
        built = xgboost.dask.DaskQuantileDMatrix(
            client, x, joined("y"), weight=joined("weight"), ref=reference, **options
        )
        return built, np.concatenate(known)

    training, fingerprints = matrix(data.sides[0])
    evals = [(matrix(side, training)[0], side) for side in data.sides[1:]]
    run.report(0.2)
    settled = candidates(params, len(fingerprints), bool(evals))[-1]
    stopping = settled.early_stopping_rounds if evals else None
    result: Any = xgboost.dask.train(
        client,
        target.settings(settled) | {"seed": run.seed},
        training,
        settled.n_estimators or 0,
        evals=evals,
        early_stopping_rounds=stopping,
        verbose_eval=False,
    )
    booster = result["booster"]
    rounds = booster.best_iteration + 1 if stopping else booster.num_boosted_rounds()
    history = [
        x * target.scale
        for losses in result["history"].get("validation", {}).values()
        for x in losses
    ]
    return to_fit(booster, rounds, encoder, target, settled, history), fingerprints
