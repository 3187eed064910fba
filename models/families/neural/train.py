"""Train a network, choosing its penalty and its number of epochs on the validation rows."""

import itertools
from dataclasses import asdict, dataclass, field
from math import ceil, inf, isfinite, prod

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.families.neural import FAMILY, NeuralWeights
from models.families.neural.architecture import Architecture
from models.families.neural.epochs import EncodedRows, run_epochs
from models.families.neural.network import Network, NetworkWeights
from models.families.neural.outputs import OutputEncoding
from models.families.neural.request import LARGEST_DEFAULT_BATCH, NeuralParams
from models.families.neural.steps import StepConfig
from models.families.selection import EarlyStopping, line_search
from models.families.tensorflow_setup import set_up
from models.family import Fit
from models.features.scaled import ScaledEncoder
from models.run import Run
from models.tasks.tabular.examples import Examples

_FIRST_PENALTY, _PENALTY_FACTOR, _MOST_FITS = 2.0, 8.0, 4
#: Defaults in epochs, each as (fewest epochs, fewest steps). The longer of the two applies.
_LIMIT_WITH_STOPPING, _LIMIT_WITHOUT_STOPPING, _PATIENCE = (200, 2_000), (30, 1_000), (10, 100)
#: An epoch is better only if it lowers the validation loss by this share.
_LEAST_GAIN = 1e-4
_CELLS_PER_BLOCK = 2**21


@dataclass
class _Result:
    params: NeuralParams
    weights: list[Array]
    epochs: int = 0
    loss: float = inf
    history: dict[str, list[float]] = field(default_factory=dict)


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: NeuralParams, run: Run
) -> Fit[NeuralParams, NeuralWeights]:
    set_up(run)
    trainer = _DenseTrainer(examples, validation, params, run.seed)
    params = _with_defaults(params, len(examples), validation is not None)
    chooses = params.l2 is None and validation is not None
    most_fits, turns = _MOST_FITS if chooses else 1, itertools.count()

    def attempt(l2: float) -> tuple[float, _Result]:
        turn = next(turns)
        share = run.within(turn / most_fits, (turn + 1) / most_fits)
        result = trainer.descend(params.model_copy(update={"l2": l2}), share)
        return trainer.target.readable(result.loss), result

    first = _FIRST_PENALTY if chooses else params.l2 or 0.0
    _, best, losses = line_search(attempt, first, _PENALTY_FACTOR, most_fits)
    tried = [{"l2": l2, "validation": loss} for l2, loss in losses.items()]
    architecture = trainer.config.architecture
    settled = {"epochs": best.epochs, "early_stopping": False, "patience": None}
    return Fit(
        weights={
            "encoder": trainer.encoder.state,
            "network": _network_state(architecture, best.weights),
            "target": asdict(trainer.target),
        },
        params=best.params.model_copy(update=settled),
        width=architecture.row_cells(),
        details={"weights": architecture.weight_count()},
        choices={"history": best.history} | ({"l2_tried": tried} if chooses else {}),
    )


def _with_defaults(params: NeuralParams, rows: int, validated: bool) -> NeuralParams:
    usual_batch = 32 if rows < 2_000 else 64 if rows < 8_000 else LARGEST_DEFAULT_BATCH
    batch = params.batch_size or usual_batch
    stops_early = validated and params.early_stopping

    def epochs(fewest: int, steps: int) -> int:
        return max(fewest, ceil(steps / ceil(rows / batch)))

    filled = {
        "batch_size": batch,
        "learning_rate": params.learning_rate or {"adam": 0.003, "sgd": 0.03}[params.optimizer],
        "epochs": params.epochs
        or epochs(*(_LIMIT_WITH_STOPPING if stops_early else _LIMIT_WITHOUT_STOPPING)),
        "patience": params.patience or epochs(*_PATIENCE),
        "early_stopping": stops_early,
    }
    return params.model_copy(update=filled)


def _network_state(architecture: Architecture, weights: list[Array]) -> NetworkWeights:
    layers = [layer.model_dump() for layer in architecture.layers]
    return {"layers": layers, "ordered": architecture.ordered, "weights": weights}


class _DenseTrainer:
    """What all candidates share: the encoded rows, the network's shape and its first weights."""

    def __init__(
        self, examples: Examples, validation: Examples | None, params: NeuralParams, seed: int
    ) -> None:
        base = examples.base and examples.base.state["weights"]
        if base:
            self.encoder = ScaledEncoder.load(examples.inputs, base["encoder"])
            numbers = base["network"]["ordered"]
        else:
            self.encoder = examples.scaled_encoder(params)
            direct = (x for x in examples.inputs.specs if x.name not in examples.only_transformed)
            numbers = sum(spec.type == "number" for spec in direct)
        if not self.encoder.features:
            raise InputError("no_features", "The features hold nothing to learn from.")
        self.target = OutputEncoding.fit(examples, params.output_activation)
        architecture = params.architecture(len(self.encoder.features), numbers, self.target.outputs)
        self.config = StepConfig(architecture, self.target.kind, params.dropout, params.optimizer)
        self._training = self._encode(examples, params, np.float32)
        self._held_out = None if validation is None else self._encode(validation, params, float)
        self._start = self._random_weights(seed)
        if base:
            # An output kernel of zeros sends no noise back into what the base learned.
            self._start[:-1] = [*base["network"]["weights"][:-2], 0 * self._start[-2]]
        if params.output_activation == "relu":
            # At the mean target, since an output that starts below zero would never learn.
            self._start[-2:] = [0 * self._start[-2], self._start[-1] + 1]

    def _encode(self, part: Examples, params: NeuralParams, dtype: type) -> EncodedRows:
        with np.errstate(over="ignore"):
            features = self.encoder.encode(part.rows, self.encoder.is_sparse(), dtype)
        weights = part.weights(params.class_weight)
        weights = np.ones(len(part)) if weights is None else weights / weights.mean()
        return EncodedRows(features, self.target.encode(part.y), weights)

    def _random_weights(self, seed: int) -> list[Array]:
        """Glorot's uniform kernels and zero biases, as Keras starts."""
        random, architecture, weights = np.random.default_rng(seed), self.config.architecture, []
        for shape, _ in architecture.sizes():
            limit = (6 / (prod(shape[:-2]) * sum(shape[-2:]))) ** 0.5
            weights += [random.uniform(-limit, limit, shape), np.zeros(shape[-1])]
        # A feature that is always 0, such as a gap that training never had, would keep its random
        # weights and move answers at random. Such features are the first dense layer's last inputs.
        unused = ((self._training.features != 0).sum(axis=0) == 0)[architecture.ordered :]
        kernel = next(array for array in weights if array.ndim == 2)
        kernel[len(kernel) - len(unused) :][unused] = 0
        return [array.astype(np.float32) for array in weights]

    def descend(self, params: NeuralParams, run: Run) -> _Result:
        result, most = _Result(params, self._start), params.epochs or 0
        stopping = EarlyStopping(params.patience or 0, _LEAST_GAIN)
        epochs = run_epochs(self.config, self._training, self._start, params, run.seed)
        for epoch, (loss, weights) in zip(range(1, most + 1), epochs, strict=False):
            if not (isfinite(loss) and all(np.isfinite(array).all() for array in weights)):
                raise InputError(
                    "diverged",
                    f"The loss overflowed in epoch {epoch}. Lower `learning_rate` from "
                    f"{params.learning_rate:g}, and leave `scaling` on.",
                )
            losses = {"train": self.target.readable(loss)}
            if self._held_out is not None:
                loss = self._mean_loss(self._held_out, weights)
                losses["validation"] = self.target.readable(loss)
            run.report(epoch / most, epoch, **losses)
            for name, value in losses.items():
                result.history.setdefault(name, []).append(value)
            if not params.early_stopping or stopping.record(loss):
                result.weights, result.epochs, result.loss = weights, epoch, loss
            elif stopping.should_stop:
                break
        return result

    def _mean_loss(self, data: EncodedRows, weights: list[Array]) -> float:
        """By NumPy, which spares XLA a second compilation."""
        architecture, count = self.config.architecture, len(data.truth)
        network = Network(_network_state(architecture, weights), batch_invariant=False)
        cells = count * architecture.row_cells()
        blocks = np.array_split(np.arange(count), ceil(cells / _CELLS_PER_BLOCK))
        losses = [self.target.losses(data.truth[x], network(data.dense(x))) for x in blocks]
        return float(np.average(np.concatenate(losses), weights=data.weights))
