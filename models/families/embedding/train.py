"""Train one network per fold in lockstep, and keep the epoch at which their mean loss is lowest."""

from math import ceil
from statistics import fmean

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.families.embedding import (
    FAMILY,
    EmbeddingParams,
    EmbeddingWeights,
    InputState,
    encode,
    mean_of_heads,
)
from models.families.selection import EarlyStopping
from models.family import Fit, Outputs
from models.features.scaled import ScaledEncoder
from models.kernels import network
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.target_link import log_link, unlink

#: Training ends once it has passed both limits.
_MOST_EPOCHS, _MOST_STEPS, _USUAL_EPOCHS = 300, 2_500, 30
#: Early stopping's patience: the larger of this share of the best epoch and this many steps.
_PATIENCE_SHARE, _PATIENCE_STEPS = 0.5, 300
#: The fewest steps between validations, and the relative gain that counts as an improvement.
_STEPS_BETWEEN_CHECKS, _LEAST_GAIN = 24, 2e-4
_MOST_ROWS_FOR_SCALING = 20_000


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: EmbeddingParams, run: Run
) -> Fit[EmbeddingParams, EmbeddingWeights]:
    trainers, out_of_fold = list[_NetworkTrainer](), None
    if params.epochs is None and validation is not None:
        pairs = validation.folds or ((examples, validation),)
        trainers = [_NetworkTrainer(train, params, run.seed) for train, _ in pairs]
        epochs, out_of_fold = _stop_early(trainers, [rest for _, rest in pairs], run)
        params = params.model_copy(update={"epochs": epochs})
    params = params.model_copy(update={"epochs": params.epochs or _USUAL_EPOCHS})
    if (trainer := next((x for x in trainers if x.examples.rows is examples.rows), None)) is None:
        trainer = _NetworkTrainer(examples, params, run.seed)
        epochs = params.epochs or 0
        for done in range(0, epochs, trainer.epochs_per_check):
            trainer.learn(min(trainer.epochs_per_check, epochs - done))
            run.report(done / epochs)
        trainer.checkpoint()
    return Fit(trainer.weights, params, len(trainer.encoder.features), out_of_fold=out_of_fold)


def _stop_early(
    trainers: list[_NetworkTrainer], held_out: list[Examples], run: Run
) -> tuple[int, Outputs | None]:
    steps, epochs_per_check = trainers[0].steps_per_epoch, trainers[0].epochs_per_check
    patience = max(6, _PATIENCE_STEPS / steps / epochs_per_check)
    stopping = EarlyStopping(patience, _LEAST_GAIN, patience_share=_PATIENCE_SHARE)
    encoded = [x.encode(rest) for x, rest in zip(trainers, held_out, strict=True)]
    best = list[Outputs]()
    most = max(_MOST_EPOCHS, _MOST_STEPS / steps)
    while not stopping.should_stop and len(stopping.losses) * epochs_per_check < most:
        outputs = []
        for trainer, rest, rows in zip(trainers, held_out, encoded, strict=True):
            trainer.learn(epochs_per_check)
            outputs.append(Outputs(rest.positions, trainer.predict(*rows)))
        loss = fmean(rest.loss(x.values) for rest, x in zip(held_out, outputs, strict=True))
        if stopping.record(loss):
            best = outputs
            for trainer in trainers:
                trainer.checkpoint()
        run.report(0, len(stopping.losses), validation=loss)
        if run.should_finish():
            break
    return stopping.best_step * epochs_per_check, Outputs.join(best)


class _NetworkTrainer:
    def __init__(self, examples: Examples, params: EmbeddingParams, seed: int) -> None:
        self.examples, self._random, self._step = examples, np.random.default_rng(seed), 0
        self.encoder = ScaledEncoder.fit(
            examples.feature_extractor(params), examples.rows, "zscore"
        )
        self._inputs, embedded = self._fit_inputs()
        numbers, codes = self.encode(examples)
        if not numbers.size + codes.size:
            raise InputError("no_features", "The network needs a number or a category.")
        levels = self.encoder.dense_width - numbers.shape[1]
        outputs = examples.classes if examples.classes > 2 else 1
        sizes = params.width, params.depth, params.heads, outputs
        embedded *= params.frequency > 0
        self._shape = network.Shape(numbers.shape[1], embedded, codes.shape[1], levels, *sizes)

        power, (center, scale) = params.power, examples.target_scaling(params.has_log_link)
        self._link = log_link(scale) if power else None
        self._target = None if examples.classes else [0.0, 1.0] if power else [center, scale]
        weights = examples.weights()
        y, weights = (
            (examples.y - center) / scale,
            np.ones(len(numbers)) if weights is None else weights,
        )
        self._data = numbers, codes, y, weights
        by_name = {"squared": network.SQUARED, "absolute": network.ABSOLUTE}
        loss = network.CLASSES if examples.classes else by_name.get(params.loss, network.DEVIANCE)
        self._options = loss, float(power or 0), params.dropout

        self._batch = min(len(y), 64 if len(y) < 4_000 else 128 if len(y) < 30_000 else 256)
        self.steps_per_epoch = ceil(len(y) / self._batch)
        #: The epochs of one call to the kernel.
        self.epochs_per_check = ceil(_STEPS_BETWEEN_CHECKS / self.steps_per_epoch)
        self._initialize(params)

    def _fit_inputs(self) -> tuple[InputState, int]:
        """Numbers are scaled by their median and quartiles. Also counts the non-binary ones."""
        rows = self.examples.rows
        some = rows.take(np.arange(0, len(rows), len(rows) // _MOST_ROWS_FOR_SCALING + 1))
        numbers = self.encoder.numbers_and_codes(some)[0]
        lowest, low, median, high, highest = np.quantile(numbers, np.linspace(0, 1, 5), axis=0)
        is_flag = ((numbers == lowest) | (numbers == highest)).all(axis=0)
        spread = np.where(
            is_flag, highest - lowest, np.maximum(high - low, numbers.std(axis=0) / 2)
        )
        order = np.argsort(is_flag, kind="stable")
        # A feature that never varied tells nothing, whatever it is later.
        spread = np.where(spread > 0, spread, np.inf)[order]
        state = InputState(
            encoder=self.encoder.state, order=order, median=median[order], spread=spread
        )
        return state, int((~is_flag).sum())

    def _initialize(self, params: EmbeddingParams) -> None:
        """The first weights, with the learning rate and the decay of each."""
        sizes, normal = network.sizes(self._shape), self._random.normal
        waves, mixes, table, scales, *layers = (normal(size=size) for size in sizes)
        waves[:, 0] *= params.frequency
        mixes *= 0.5 / np.sqrt(network.WAVES)
        table *= 0.1
        # A category that training lacks gets no gradient, and so stays at what says nothing.
        table[np.bincount(self._data[1].ravel(), minlength=len(table)) == 0] = 0
        scales = np.sign(scales) if params.heads > 1 else np.ones_like(scales)
        for layer in layers:
            layer *= np.sqrt(1 / layer.shape[1])
        layers[-1] *= 0.1
        if classes := self.examples.classes:
            logs = np.log(np.bincount(self.examples.y.astype(int), self._data[3], classes) + 0.1)
            layers[-1][:, -1] = np.tile(
                logs - logs.mean() if classes > 2 else np.diff(logs), params.heads
            )
        parts = [waves, mixes, table, scales, *layers]
        # Rows: the weights, their running mean, and Adam's two moments.
        self._state = np.zeros((4, sum(x.size for x in parts)), np.float32)
        self._state[:2] = np.concatenate([x.ravel() for x in parts])

        def each(values: list[float]) -> Array:
            return np.repeat(values, [x.size for x in parts]).astype(np.float32)

        self._rates = each([params.learning_rate * x for x in (0.6, 1, 1, 8, *[1] * len(layers))])
        self._decays = each([params.weight_decay * x for x in (0, 1, 1, 1, *[1] * len(layers))])

    def encode(self, examples: Examples) -> tuple[Array, Array]:
        blocks = examples.rows.blocks(len(self.encoder.features) + 1)
        parts = zip(*(encode(self.encoder, self._inputs, x) for x in blocks), strict=True)
        numbers, codes = map(np.concatenate, parts)
        return numbers, codes

    def learn(self, epochs: int) -> None:
        # An epoch's last batch is filled up from its first.
        orders = (self._random.permutation(len(self.examples)) for _ in range(epochs))
        batches = np.vstack([np.resize(x, (self.steps_per_epoch, self._batch)) for x in orders])
        settings = self._shape, self._rates, self._decays, self._options
        network.learn(self._data, batches, self._state, *settings, self._step)
        self._step += len(batches)

    def predict(self, numbers: Array, codes: Array) -> Array:
        by_head = network.predict(numbers, codes, self._state[1], self._shape, False)
        return unlink(self._link, mean_of_heads(by_head, self._target))

    def checkpoint(self) -> None:
        """Set `weights` to the current running mean of the weights."""
        if not np.isfinite(mean := self._state[1].copy()).all():
            raise InputError("diverged", "The network's weights overflowed. Lower `learning_rate`.")
        self.weights = EmbeddingWeights(
            inputs=self._inputs, shape=list(self._shape), weights=mean, target=self._target
        )
        if self._link:
            self.weights["link"] = self._link
