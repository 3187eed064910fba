"""Train a network from scratch, train a new output layer on a base, or fine-tune a base."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import IO, Any, cast

import keras
import numpy as np
import tensorflow as tf

from models.arrays import Array, sample_rows
from models.families.conv import FAMILY
from models.families.conv.defaults import (
    choose_backbone,
    choose_schedule,
    usual_schedule,
)
from models.families.conv.descent import BatchSource, LearningSchedule, batches, descend, row_losses
from models.families.conv.disk_array import DiskArray
from models.families.conv.engine import ConvWeights
from models.families.conv.feeds import Feed, ImageFeed, SoundFeed
from models.families.conv.network import build_body, with_weights_of
from models.families.conv.request import ConvParams
from models.families.selection import EarlyStopping
from models.families.tensorflow_setup import set_up
from models.family import Fit
from models.networks.backbone import Backbone
from models.networks.export import to_onnx
from models.run import Run
from models.tasks.tabular.examples import Examples

_BATCH_TO_SCORE = 64
#: A sample of this size tells epochs apart as well as all validation rows do.
_MOST_VALIDATION_ROWS = 4_000
#: The last epoch is kept unless its validation loss is this many times the best.
_CLEARLY_WORSE = 1.2
_LEAST_REAL_SHARE = 0.2


@dataclass(frozen=True)
class _Score:
    loss: float
    accuracy: float


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: ConvParams, run: Run
) -> Fit[ConvParams, ConvWeights]:
    set_up(run)
    backbone, params = choose_backbone(examples, params)
    rows, multilabel = _rows_of_an_epoch(examples), examples.y.ndim == 2
    schedule, random = choose_schedule(len(rows), params), np.random.default_rng(run.seed)
    outputs = examples.y.shape[1] if multilabel else examples.classes
    feed: Feed
    if backbone.is_sound:
        feed = SoundFeed(examples, params, random)
    else:
        feed = ImageFeed(examples, backbone, params, random)
    with ExitStack() as files:
        trainer = _ConvTrainer(backbone, feed, outputs, params, random, files)
        source, varied = trainer.read(examples, rows)
        held_out = None
        if validation is not None:
            some = sample_rows(np.arange(len(validation)), _MOST_VALIDATION_ROWS, 0)
            held_out, _ = trainer.read(validation, some)
        kept, history = trainer.train(source, varied, held_out, schedule, run)
    backbone = with_weights_of(trainer.body, backbone)
    weights = ConvWeights(
        onnx=to_onnx(backbone, trainer.output.get_weights()),
        size=backbone.size,
        color=backbone.color,
        outputs=outputs,
        multilabel=multilabel,
    )
    return Fit(
        weights=cast(ConvWeights, weights | feed.stored),
        params=params.model_copy(update=vars(schedule) | {"stop_after": kept}),
        details={"weights": trainer.body.count_params() + trainer.output.count_params()},
        choices={"validation_history": history} if history else {},
        archive=vars(backbone),
    )


def _rows_of_an_epoch(examples: Examples) -> Array:
    """Oversample the real images where synthetic ones far outnumber them."""
    rows = np.arange(len(examples))
    if examples.is_synthetic is None or not len(real := rows[~examples.is_synthetic]):
        return rows
    wanted = _LEAST_REAL_SHARE / (1 - _LEAST_REAL_SHARE) * (len(rows) - len(real))
    return np.concatenate([rows, real.repeat(max(round(wanted / len(real)) - 1, 0))])


class _ConvTrainer:
    def __init__(
        self,
        backbone: Backbone,
        feed: Feed,
        outputs: int,
        params: ConvParams,
        random: np.random.Generator,
        files: ExitStack,
    ) -> None:
        self._feed, self._params, self._random, self._files = feed, params, random, files
        self.body = build_body(backbone)
        self._dropout = keras.layers.Dropout(params.dropout)
        self.output = keras.layers.Dense(outputs, kernel_initializer="zeros")
        self.output.build(self.body.output.shape)
        images = [tf.TensorSpec(self.body.input.shape)]
        self._embed = tf.function(lambda x: self.body(x), input_signature=images, autograph=False)

    def read(self, examples: Examples, rows: Array) -> tuple[BatchSource, BatchSource | None]:
        """The plain batches, and the augmented ones if training has any."""
        cells = [examples.rows.objects[0][row] for row in rows.tolist()]
        plain, varied = self._feed.read(cells, self._scratch_file())
        weights = examples.weights(self._params.class_weight)
        source = BatchSource(
            plain,
            examples.y[rows].astype(np.float32),
            (np.ones(len(rows)) if weights is None else weights[rows]).astype(np.float32),
        )
        return source, varied and replace(source, take=varied)

    def train(
        self,
        source: BatchSource,
        varied: BatchSource | None,
        held_out: BatchSource | None,
        schedule: LearningSchedule,
        run: Run,
    ) -> tuple[int, list[float]]:
        """Returns the epoch whose weights were kept, and each epoch's validation loss."""
        params = self._params
        learns_all = params.base is None or params.fine_tune
        if params.fine_tune:
            # The large errors of an untrained output layer would undo what the base knows.
            first = usual_schedule(len(source.y), has_base=True, fine_tune=False)
            list(self._descend(self._vectors(source), first, False, run.within(0, 0.1)))
            run = run.within(0.1, 1)
        if varied is not None:
            source = varied if learns_all else self._embedded(varied)
        elif not learns_all:
            source = self._vectors(source)
        if held_out is not None:
            held_out = self._embedded(held_out) if learns_all else self._vectors(held_out)

        chooses = held_out is not None and params.epochs is None
        learned = [self.body, self.output] if learns_all else [self.output]
        scores: list[_Score] = []
        stopping, best_weights = EarlyStopping(), []
        for epoch, loss in enumerate(self._descend(source, schedule, learns_all, run), 1):
            losses = {"train": loss}
            if held_out is not None:
                scores.append(self._score(held_out))
                losses["validation"] = scores[-1].loss
                if stopping.record(scores[-1].loss) and chooses:
                    best_weights = [x.get_weights() for x in learned]
            run.report(epoch / schedule.epochs, epoch, **losses)
            if epoch == params.stop_after:
                break
        if chooses and _overfitted(scores[-1], scores[stopping.best_step - 1]):
            epoch = stopping.best_step
            for part, weights in zip(learned, best_weights, strict=True):
                part.set_weights(weights)
        return epoch, stopping.losses

    def _descend(
        self, source: BatchSource, schedule: LearningSchedule, learns_all: bool, run: Run
    ) -> Iterator[float]:
        """`source` gives images where all layers learn, and otherwise the body's vectors."""
        is_new = self._params.base is None
        variables = self.output.trainable_variables
        kernels = [self.output.kernel]
        if learns_all:
            variables = self.body.trainable_variables + variables
        if is_new:
            kernels += [x for x in self.body.trainable_variables if len(x.shape) > 1]

        def forward(x: Any) -> Any:
            # A base keeps its normalization statistics, which a few images would only blur.
            vectors = self.body(x, training=is_new) if learns_all else x
            return self.output(self._dropout(vectors, training=True))

        def penalty() -> Any:
            return self._params.l2 * tf.add_n([tf.nn.l2_loss(x) for x in kernels])

        return descend(forward, variables, penalty, source, schedule, self._random, run.report)

    def _score(self, vectors: BatchSource) -> _Score:
        logits = np.vstack([self.output(x).numpy() for x in _in_order(vectors)])
        answers = logits > 0 if vectors.y.ndim == 2 else logits.argmax(axis=1)
        loss = np.average(row_losses(vectors.y, logits).numpy(), weights=vectors.weights)
        return _Score(float(loss), float((answers == vectors.y).mean()))

    def _embedded(self, images: BatchSource) -> BatchSource:
        return _mapped(images, lambda x: self._embed(x).numpy())

    def _vectors(self, images: BatchSource) -> BatchSource:
        """While the body is frozen, its vectors are computed only once."""
        on_disk = self._to_disk(row for batch in _in_order(self._embedded(images)) for row in batch)
        return replace(images, take=on_disk.take)

    def _to_disk(self, rows: Iterable[Array]) -> DiskArray:
        return DiskArray(self._scratch_file(), rows)

    def _scratch_file(self) -> IO[bytes]:
        return self._files.enter_context(TemporaryFile())


def _mapped(source: BatchSource, change: Callable[[Array], Array]) -> BatchSource:
    return replace(source, take=lambda positions: change(source.take(positions)))


def _in_order(source: BatchSource) -> Iterator[Array]:
    return map(source.take, batches(np.arange(len(source.y)), _BATCH_TO_SCORE))


def _overfitted(last: _Score, best: _Score) -> bool:
    return last.loss > _CLEARLY_WORSE * best.loss and last.accuracy < best.accuracy
