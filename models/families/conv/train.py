"""Train a network from nothing, a new output layer on a base, or all of a base."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from models.arrays import Array
from models.families.conv import FAMILY
from models.families.conv.augment import augmented
from models.families.conv.defaults import (
    choose_backbone,
    choose_schedule,
    choose_windows,
    usual_schedule,
)
from models.families.conv.descent import BatchSource, LearningSchedule, batches, descend, row_losses
from models.families.conv.disk_array import DiskArray
from models.families.conv.engine import ConvWeights
from models.families.conv.network import build_body, with_weights_of
from models.families.conv.request import Augment, ConvParams
from models.families.selection import EarlyStopping
from models.families.tensorflow_setup import set_up
from models.family import Fit
from models.networks.backbone import Backbone
from models.networks.export import to_onnx
from models.run import Run
from models.tables.deep_images import Windows
from models.tables.images import open_cell, pixels
from models.tasks.tabular.examples import Examples

_BATCH_TO_SCORE = 64
#: A sample of this size tells epochs apart as well as all validation rows do.
_MOST_VALIDATION_ROWS = 4_000
#: The last epoch is kept unless its validation loss is this many times the best.
_CLEARLY_WORSE = 1.2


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
    schedule, multilabel = choose_schedule(len(examples), params), examples.y.ndim == 2
    outputs = examples.y.shape[1] if multilabel else examples.classes
    windows = choose_windows(examples.rows.objects[0])
    with ExitStack() as files:
        trainer = _ConvTrainer(backbone, windows, outputs, params, run.seed, files)
        source = trainer.images(examples, len(examples))
        held_out = None if validation is None else trainer.images(validation, _MOST_VALIDATION_ROWS)
        kept, history = trainer.train(source, held_out, schedule, run)
    backbone = with_weights_of(trainer.body, backbone)
    return Fit(
        weights={
            "onnx": to_onnx(backbone, trainer.output.get_weights()),
            "size": backbone.size,
            "color": backbone.color,
            "outputs": outputs,
            "multilabel": multilabel,
            "windows": windows,
        },
        params=params.model_copy(update=vars(schedule) | {"stop_after": kept}),
        details={"weights": trainer.body.count_params() + trainer.output.count_params()},
        choices={"validation_history": history} if history else {},
        archive=vars(backbone),
    )


class _ConvTrainer:
    def __init__(
        self,
        backbone: Backbone,
        windows: Windows,
        outputs: int,
        params: ConvParams,
        seed: int,
        files: ExitStack,
    ) -> None:
        self._backbone, self._params, self._files = backbone, params, files
        self._random, self._show = np.random.default_rng(seed), partial(open_cell, windows=windows)
        self.body = build_body(backbone)
        self._dropout = keras.layers.Dropout(params.dropout)
        self.output = keras.layers.Dense(outputs, kernel_initializer="zeros")
        self.output.build(self.body.output.shape)
        images = [tf.TensorSpec(self.body.input.shape)]
        self._embed = tf.function(lambda x: self.body(x), input_signature=images, autograph=False)

    def images(self, examples: Examples, most: int) -> BatchSource:
        """Each image is decoded once, into a scratch file."""
        rows = np.arange(len(examples))
        if len(rows) > most:
            # A generator of its own, so that training is the same with and without validation.
            rows = np.random.default_rng(0).choice(rows, most, replace=False)
        cells, size, color = examples.rows.objects[0], self._backbone.size, self._backbone.color
        on_disk = self._to_disk(
            pixels(cells[row], size, color, self._show) for row in rows.tolist()
        )
        weights = examples.weights(self._params.class_weight)
        return BatchSource(
            lambda positions: on_disk.take(positions) / np.float32(255),
            examples.y[rows].astype(np.float32),
            (np.ones(len(rows)) if weights is None else weights[rows]).astype(np.float32),
        )

    def train(
        self,
        source: BatchSource,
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
        if params.augment != Augment():
            source = _mapped(source, lambda x: augmented(x, params.augment, self._random))
            source = source if learns_all else self._embedded(source)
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
        """`feed` gives images where all layers learn, and otherwise the body's vectors."""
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
        """While the body stands still, its vectors need computing only once."""
        on_disk = self._to_disk(row for batch in _in_order(self._embedded(images)) for row in batch)
        return replace(images, take=on_disk.take)

    def _to_disk(self, rows: Iterable[Array]) -> DiskArray:
        return DiskArray(self._files.enter_context(TemporaryFile()), rows)


def _mapped(source: BatchSource, change: Callable[[Array], Array]) -> BatchSource:
    return replace(source, take=lambda positions: change(source.take(positions)))


def _in_order(source: BatchSource) -> Iterator[Array]:
    return map(source.take, batches(np.arange(len(source.y)), _BATCH_TO_SCORE))


def _overfitted(last: _Score, best: _Score) -> bool:
    return last.loss > _CLEARLY_WORSE * best.loss and last.accuracy < best.accuracy
