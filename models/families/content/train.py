"""Train the towers on pairs of a user and an item, and stop where validation lists are best."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from models.arrays import Array, Matrix, State
from models.errors import InputError
from models.families.content import FAMILY, ContentParams
from models.families.content.attributes import AttributeEncoder
from models.families.content.engine import (
    BIAS_PRIOR,
    ContentEngine,
    ContentWeights,
    embed_items,
    with_meanings,
)
from models.families.content.towers import Towers
from models.families.selection import EarlyStopping
from models.families.tensorflow_setup import set_up
from models.family import Fit
from models.features.extract import FeatureExtractor
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.scaled import ScaledEncoder
from models.features.select import fit_inputs, select_features
from models.run import Run
from models.tables.table import Table, frame_of
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.scoring import HeldOutFeedback
from models.tasks.recommend.training import FeedbackExamples
from models.tasks.recommend.visibility import HIDDEN

_BATCH = 256
_STEPS_PER_EPOCH = (40, 1_000)
_MOST_EPOCHS, _USUAL_EPOCHS, _PATIENCE = 30, 6, 3
_POPULARITY_WEIGHTS = (0.25, 0.5, 1.0, 1.5)


class _AttributeParams(FeatureParams):
    @property
    def uses_encoder(self) -> bool:
        """The items' vectors come with the examples."""
        return False


@FAMILY.trainer
def fit(
    examples: FeedbackExamples, validation: HeldOutFeedback | None, params: ContentParams, run: Run
) -> Fit[ContentParams, ContentWeights]:
    set_up(run)
    source, data = examples.source, examples.data
    encoders, features = {}, {}
    for side, attributes, named, trained in (
        ("item", source.item_attributes, params.item_features, data.items),
        ("user", source.user_attributes, params.user_features, data.users),
    ):
        if named and not attributes.fields:
            detail = f"`params.{side}_features` has no effect without `{side}s`. Leave it out."
            raise InputError("invalid_request", detail)
        if attributes.fields and named != []:
            limits = _AttributeParams(**params.model_dump(include={"max_categories", "max_terms"}))
            limits.text = params.text if side == "item" else None
            encoders[side], features[side] = _encode(attributes, named, np.unique(trained), limits)
    if "item" not in features:
        raise InputError("no_features", "`items` has no attribute to learn from.")
    if examples.meanings:
        features["item"] = with_meanings(features["item"], examples.meanings["vectors"])

    batches = _Batches(examples, features, run.seed)
    widths = [x.shape[1] for x in features.values()]
    towers = Towers(sum(widths), widths[0], params, source.scale.kind != "implicit")
    fixed: ContentWeights = {
        "towers": {},
        "items": {},
        "encoders": encoders,
        "means": examples.means,
        "spread": batches.spread,
        "log_popularity": _log_popularity(data, batches.likes),
        "popularity_weight": 1.0 if params.popularity_weight is None else params.popularity_weight,
    }

    def snapshot() -> ContentWeights:
        weights = towers.weights()
        return fixed | {"towers": weights, "items": embed_items(features["item"], weights)}

    def quality(state: ContentWeights, held_out: HeldOutFeedback) -> float:
        engine, popularity = ContentEngine(source.scale, state), fixed["log_popularity"]
        return held_out.ranking_quality(
            lambda x: popularity if (y := engine.scores(x)) is None else y
        )

    chooses = params.epochs is None and validation is not None
    most = params.epochs or (_MOST_EPOCHS if chooses else _USUAL_EPOCHS)
    stopping, state = EarlyStopping(_PATIENCE), None
    for epoch in range(1, most + 1):
        loss = float(np.mean([towers.step(*batch) for batch in batches.epoch()]))
        if not np.isfinite(loss):
            raise InputError("diverged", "The loss overflowed. Lower `learning_rate`.")
        if validation is None:
            run.report(epoch / most, epoch, train=loss)
            continue
        reached = quality(candidate := snapshot(), validation)
        run.report(epoch / most, epoch, train=loss, validation_ndcg=reached)
        if chooses and stopping.record(-reached):
            state = candidate
        elif stopping.should_stop:
            break

    state = state or snapshot()
    if params.popularity_weight is None and validation is not None:
        weighted = [state | {"popularity_weight": weight} for weight in _POPULARITY_WEIGHTS]
        state = max(weighted, key=lambda x: quality(x, validation))
    epochs = stopping.best_step or most
    settled = {"epochs": epochs, "popularity_weight": state["popularity_weight"]}
    used = {f"{side}_features": [y["name"] for y in x["inputs"]] for side, x in encoders.items()}
    return Fit(state, params.model_copy(update=settled), details=used)


def _encode(
    attributes: AttributeTable, named: list[str] | None, trained: Array, limits: FeatureParams
) -> tuple[State, Matrix]:
    """Vocabularies and scaling come from the items or users that have training rows."""
    records = [attributes.record(row) for row in range(attributes.size)]
    table = Table.infer(frame_of(records, attributes.fields, attributes.fields))
    columns = select_features(table, named, {HIDDEN}, limits).columns
    inputs = Inputs(fit_inputs(columns, table, trained, limits))
    rows = inputs.read_columns(table.frame)
    known = rows.take(trained)
    scaled = ScaledEncoder.fit(FeatureExtractor.fit(inputs, known, limits, []), known, "zscore")
    state = {"inputs": inputs.state, "encoder": scaled.state}
    return state, csr_array(AttributeEncoder(state).encode(rows, sparse=True))


def _log_popularity(data: Interactions, likes: Array) -> Array:
    """0 for the item behind a typical like, and for one without rows, so that it has a chance."""
    totals = np.bincount(data.items, likes, data.shape[1])
    ordered = np.sort(totals)
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    has_rows = np.bincount(data.items, minlength=data.shape[1]) > 0
    return np.asarray(np.log((totals + 0.5) / (typical + 0.5)) * has_rows, np.float32)


class _Batches:
    def __init__(self, examples: FeedbackExamples, features: dict[str, Any], seed: int) -> None:
        data = self._data = examples.data
        self._features, self._random = features, np.random.default_rng(seed)
        self.likes = data.likes
        self._totals = np.bincount(data.users, self.likes, data.shape[0])
        self._liked_features = data.matrix(self.likes) @ features["item"]
        residuals = np.nan_to_num(data.values - examples.means[data.items])
        counts = np.bincount(data.users, minlength=data.shape[0])
        biases = np.bincount(data.users, residuals, data.shape[0]) / (counts + BIAS_PRIOR)
        residuals -= biases[data.users]
        self.spread = float(residuals.std()) or 1.0
        self._residuals = (residuals / self.spread).astype(np.float32)

    def epoch(self) -> Iterator[tuple[Array, ...]]:
        for _ in range(int(np.clip(len(self._data) // _BATCH, *_STEPS_PER_EPOCH))):
            rows = self._random.integers(0, len(self._data), _BATCH)
            users, likes = self._data.users[rows], self.likes[rows]
            items = self._features["item"][self._data.items[rows]].toarray()
            # The item to be predicted is taken out of the user's history.
            others = self._totals[users] - likes
            weights = np.divide(1, others, out=np.zeros(_BATCH), where=others > 1e-3)
            inputs = self._liked_features[users].toarray() - likes[:, None] * items
            if "user" in self._features:
                # Some go without their history, so that attributes alone can serve a new user.
                weights *= self._random.random(_BATCH) > 0.3
            inputs *= weights[:, None].astype(np.float32)
            if "user" in self._features:
                inputs = np.hstack([inputs, self._features["user"][users].toarray()])
            yield inputs, items, likes, self._residuals[rows]
