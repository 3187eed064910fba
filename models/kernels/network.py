"""A small network for tables, with embeddings: its forward pass, and an epoch of AdamW.

A number is embedded by learned waves beside its own value, as in RealMLP (Holzmüller and others,
2024). Several heads share the layers and differ by a scale on each input, as in TabM (Gorishniy
and others, 2025). A whole epoch runs without the interpreter, which on such small matrices costs
more than the arithmetic. Activations are shaped (units, rows), so that loops over rows vectorize.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, njit, uint32

from models.arrays import Array

WAVES, NUMBER_WIDTH, CATEGORY_WIDTH = 8, 3, 6
SQUARED, ABSOLUTE, DEVIANCE, CLASSES = range(4)
_BETA_1, _BETA_2 = 0.9, 0.95
#: Step t moves the running mean of the weights by 5 / (t + 4), so it spans the latest fifth.
_RECENCY = 5.0
_BLOCK_ROWS = 64
_FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}


class Shape(NamedTuple):
    #: The first `embedded` of the `numbers` get waves. The others have two values only.
    numbers: int
    embedded: int
    categories: int
    #: Of all categories together.
    levels: int
    width: int
    depth: int
    heads: int
    outputs: int


@njit(cache=True, nogil=True)
def sizes(shape: Shape) -> list[tuple[int, int]]:
    """Of the matrices that lie one after another in the vector of weights.

    These are the waves, their mixes, the categories' embeddings, the heads' scales, and the
    layers, each with its biases in the last column.
    """
    inputs = shape.numbers + NUMBER_WIDTH * shape.embedded + CATEGORY_WIDTH * shape.categories
    found = [(shape.embedded * WAVES, 2), (shape.embedded * WAVES, NUMBER_WIDTH)]
    found += [(shape.levels, CATEGORY_WIDTH), (inputs, shape.heads)]
    for layer in range(shape.depth + 1):
        units = shape.width if layer < shape.depth else shape.heads * shape.outputs
        found.append((units, 1 + (shape.width if layer else inputs)))
    return found


@njit(nogil=True)
def _matrices(weights: Array, shape: Shape) -> list[Array]:
    found, start = [], 0
    for rows, columns in sizes(shape):
        found.append(weights[start : start + rows * columns].reshape(rows, columns))
        start += rows * columns
    return found


@njit(nogil=True)
def _activations(matrices: list[Array], lanes: int) -> list[Array]:
    """The embeddings, what each layer takes, and the outputs. A last row of ones meets a bias."""
    found = [np.ones((len(matrices[3]), lanes), np.float32)]
    found += [np.ones((layer.shape[1], lanes), np.float32) for layer in matrices[4:]]
    found.append(np.ones((len(matrices[-1]), lanes), np.float32))
    return found


@njit(nogil=True, fastmath=_FAST, error_model="numpy")
def _embed(numbers: Array, codes: Array, matrices: list[Array], shape: Shape, out: Array) -> None:
    waves, mixes, table = matrices[0], matrices[1], matrices[2]
    lanes = out.shape[1]
    for i in range(shape.numbers):
        for lane in range(lanes):
            out[i, lane] = numbers[i, lane]
    for i in range(shape.embedded):
        at = shape.numbers + NUMBER_WIDTH * i
        x, first, second, third = numbers[i], out[at], out[at + 1], out[at + 2]
        out[at : at + NUMBER_WIDTH] = 0
        for k in range(WAVES * i, WAVES * (i + 1)):
            rate, start, a, b, c = waves[k, 0], waves[k, 1], mixes[k, 0], mixes[k, 1], mixes[k, 2]
            for lane in range(lanes):
                turns = rate * x[lane] + start
                turns -= np.rint(turns)
                # Two parabolas stand for a sine, which would not be vectorized.
                height = turns * (float32(8) - float32(16) * abs(turns))
                first[lane] += a * height
                second[lane] += b * height
                third[lane] += c * height
    at = shape.numbers + NUMBER_WIDTH * shape.embedded
    for i in range(shape.categories):
        for lane in range(lanes):
            for k in range(CATEGORY_WIDTH):
                out[at + CATEGORY_WIDTH * i + k, lane] = table[codes[i, lane], k]


@njit(nogil=True, fastmath=_FAST, error_model="numpy")
def _activate(values: Array, slopes: Array, dropout: float, seed: int) -> None:
    """In place: a smooth ReLU much like GELU, and dropout by a hash. Also fills in its slopes."""
    kept, limit = float32(1 / (1 - dropout)), uint32(int(dropout * 2**32))
    for i in range(len(values)):
        x = values[i]
        root = float32(1) / np.sqrt(x * x + float32(1))
        gate = float32(0.5) + float32(0.5) * x * root
        bits = uint32(uint32(i + seed) * uint32(0x9E3779B1))
        bits = uint32(uint32(bits ^ (bits >> uint32(15))) * uint32(0x85EBCA6B))
        factor = kept if uint32(bits ^ (bits >> uint32(13))) >= limit else float32(0)
        values[i] = x * gate * factor
        slopes[i] = (gate + float32(0.5) * x * root * root * root) * factor


@njit(nogil=True, fastmath=_FAST)
def _multiply_row_by_row(layer: Array, inputs: Array, out: Array) -> None:
    """Unlike a library's product, this adds up a row alike whatever batch it is in."""
    row = np.empty(len(inputs), np.float32)
    for lane in range(inputs.shape[1]):
        for i in range(len(row)):
            row[i] = inputs[i, lane]
        for unit in range(len(layer)):
            total = float32(0)
            for i in range(len(row)):
                total += layer[unit, i] * row[i]
            out[unit, lane] = total


@njit(nogil=True, fastmath=_FAST)
def _forward(
    matrices: list[Array],
    values: list[Array],
    slopes: list[Array],
    head: int,
    dropout: float,
    seed: int,
    exact: bool,
) -> None:
    """From the embeddings in `values[0]` to the outputs in `values[-1]`."""
    embedded, scaled = values[0], values[1]
    for i in range(len(embedded)):
        scale = matrices[3][i, head]
        for lane in range(embedded.shape[1]):
            scaled[i, lane] = scale * embedded[i, lane]
    for number, layer in enumerate(matrices[4:], 1):
        out = values[number + 1][: len(layer)]
        if exact:
            _multiply_row_by_row(layer, values[number], out)
        else:
            np.dot(layer, values[number], out)
        if number + 2 < len(values):
            _activate(out.ravel(), slopes[number + 1].ravel(), dropout, seed + (number << 24))


@njit(cache=True, nogil=True)
def predict(numbers: Array, codes: Array, weights: Array, shape: Shape, exact: bool) -> Array:
    """Shaped (heads, rows, outputs). Without `exact` it needs SciPy, and is quicker."""
    matrices, count = _matrices(weights, shape), len(numbers)
    outputs = np.empty((shape.heads, count, shape.outputs))
    values = slopes = _activations(matrices, 0)
    for start in range(0, count, _BLOCK_ROWS):
        stop = min(start + _BLOCK_ROWS, count)
        if values[0].shape[1] != stop - start:
            values, slopes = (
                _activations(matrices, stop - start),
                _activations(matrices, stop - start),
            )
        _embed(numbers[start:stop].T.copy(), codes[start:stop].T.copy(), matrices, shape, values[0])
        for head in range(shape.heads):
            _forward(matrices, values, slopes, head, 0.0, 0, exact)
            for k in range(shape.outputs):
                for lane in range(stop - start):
                    outputs[head, start + lane, k] = values[-1][head * shape.outputs + k, lane]
    return outputs


@njit(nogil=True, error_model="numpy")
def _errors(outputs: Array, y: Array, shares: Array, loss: int, power: float, out: Array) -> None:
    """The gradient of the loss by the outputs."""
    for lane in range(len(y)):
        first = outputs[0, lane]
        if loss == SQUARED:
            out[0, lane] = first - y[lane]
        elif loss == ABSOLUTE:
            out[0, lane] = np.sign(first - y[lane])
        elif loss == DEVIANCE:
            mean = np.exp(min(max(first, -20), 20))
            out[0, lane] = (mean - y[lane]) * mean ** (1 - power)
        elif len(outputs) == 1:
            out[0, lane] = 1 / (1 + np.exp(-first)) - y[lane]
        else:
            highest, total = first, 0.0
            for k in range(len(outputs)):
                highest = max(highest, outputs[k, lane])
            for k in range(len(outputs)):
                out[k, lane] = np.exp(outputs[k, lane] - highest)
                total += out[k, lane]
            for k in range(len(outputs)):
                out[k, lane] = out[k, lane] / total - (k == y[lane])
        for k in range(len(outputs)):
            out[k, lane] *= shares[lane]


@njit(nogil=True, fastmath=_FAST)
def _backward(
    matrices: list[Array],
    gradients: list[Array],
    values: list[Array],
    slopes: list[Array],
    errors: list[Array],
    head: int,
) -> None:
    """From the outputs' errors in `errors[-1]` to the embeddings' in `errors[0]`."""
    for number in range(len(values) - 2, 0, -1):
        layer = matrices[3 + number]
        after = errors[number + 1][: len(layer)]
        np.dot(after, values[number].T, gradients[3 + number])
        np.dot(layer.T, after, errors[number])
        if number > 1:
            flat, factors = errors[number].ravel(), slopes[number].ravel()
            for i in range(len(flat)):
                flat[i] *= factors[i]
    embedded, of_scaled, of_embedded = values[0], errors[1], errors[0]
    gradients[3][:] = 0
    for i in range(len(embedded)):
        scale, total = matrices[3][i, head], float32(0)
        for lane in range(embedded.shape[1]):
            total += of_scaled[i, lane] * embedded[i, lane]
            of_embedded[i, lane] = of_scaled[i, lane] * scale
        gradients[3][i, head] = total


@njit(nogil=True, fastmath=_FAST)
def _embed_backward(
    numbers: Array,
    codes: Array,
    matrices: list[Array],
    gradients: list[Array],
    shape: Shape,
    errors: Array,
) -> None:
    waves, mixes, of_waves, of_mixes = matrices[0], matrices[1], gradients[0], gradients[1]
    for i in range(shape.embedded):
        at = shape.numbers + NUMBER_WIDTH * i
        x, first, second, third = numbers[i], errors[at], errors[at + 1], errors[at + 2]
        for k in range(WAVES * i, WAVES * (i + 1)):
            rate, start, a, b, c = waves[k, 0], waves[k, 1], mixes[k, 0], mixes[k, 1], mixes[k, 2]
            by_rate = by_start = by_a = by_b = by_c = float32(0)
            for lane in range(len(x)):
                turns = rate * x[lane] + start
                turns -= np.rint(turns)
                height = turns * (float32(8) - float32(16) * abs(turns))
                by_a += first[lane] * height
                by_b += second[lane] * height
                by_c += third[lane] * height
                error = a * first[lane] + b * second[lane] + c * third[lane]
                error *= float32(8) - float32(32) * abs(turns)
                by_start += error
                by_rate += error * x[lane]
            of_waves[k, 0], of_waves[k, 1] = by_rate, by_start
            of_mixes[k, 0], of_mixes[k, 1], of_mixes[k, 2] = by_a, by_b, by_c
    at, of_table = shape.numbers + NUMBER_WIDTH * shape.embedded, gradients[2]
    of_table[:] = 0
    for i in range(shape.categories):
        for lane in range(errors.shape[1]):
            for k in range(CATEGORY_WIDTH):
                of_table[codes[i, lane], k] += errors[at + CATEGORY_WIDTH * i + k, lane]


@njit(nogil=True, fastmath=_FAST, error_model="numpy")
def _adamw(state: Array, gradient: Array, rates: Array, decays: Array, step: int) -> None:
    weights, mean, first, second = state[0], state[1], state[2], state[3]
    unbias = float32(np.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step) * min(1, step / 20))
    recency = float32(_RECENCY / (step + _RECENCY - 1))
    for i in range(len(weights)):
        # The constants keep the moments of an unused weight from becoming subnormal, and slow.
        first[i] += (gradient[i] + float32(1e-20) - first[i]) * float32(1 - _BETA_1)
        second[i] += (gradient[i] * gradient[i] + float32(1e-12) - second[i]) * float32(1 - _BETA_2)
        move = unbias * first[i] / np.sqrt(second[i])
        weights[i] -= rates[i] * (move + decays[i] * weights[i])
        mean[i] += (weights[i] - mean[i]) * recency


@njit(cache=True, nogil=True)
def learn(
    data: tuple[Array, Array, Array, Array],
    batches: Array,
    state: Array,
    shape: Shape,
    rates: Array,
    decays: Array,
    options: tuple[int, float, float],
    step: int,
) -> None:
    """A step for each row of `batches`, which has positions in `data`, by the heads in turn.

    `data` has numbers, codes, targets and row weights, and `options` the loss, its power and the
    dropout. The rows of `state` are the weights, their running mean, and Adam's two moments.
    """
    (numbers, codes, y, weights), (loss, power, dropout), lanes = data, options, batches.shape[1]
    gradient = np.zeros_like(rates)
    matrices, gradients = _matrices(state[0], shape), _matrices(gradient, shape)
    values, slopes = _activations(matrices, lanes), _activations(matrices, lanes)
    errors = _activations(matrices, lanes)
    x = np.empty((shape.numbers, lanes), np.float32)
    coded = np.empty((shape.categories, lanes), codes.dtype)
    for rows in batches:
        step += 1
        for lane, row in enumerate(rows):
            for i in range(shape.numbers):
                x[i, lane] = numbers[row, i]
            for i in range(shape.categories):
                coded[i, lane] = codes[row, i]
        head = step % shape.heads
        own = slice(head * shape.outputs, (head + 1) * shape.outputs)
        _embed(x, coded, matrices, shape, values[0])
        _forward(matrices, values, slopes, head, dropout, step * 0x3C6EF372 % 2**31, False)
        errors[-1][:] = 0
        _errors(values[-1][own], y[rows], weights[rows] / lanes, loss, power, errors[-1][own])
        _backward(matrices, gradients, values, slopes, errors, head)
        _embed_backward(x, coded, matrices, gradients, shape, errors[0])
        _adamw(state, gradient, rates, decays, step)


def warm_up() -> None:
    shape = Shape(1, 1, 1, 1, 1, 1, 1, 1)
    state = np.zeros((4, sum(rows * columns for rows, columns in sizes(shape))), np.float32)
    numbers, codes, one = np.zeros((1, 1), np.float32), np.zeros((1, 1), np.int32), np.ones(1)
    batches = np.zeros((1, 1), np.int64)
    learn((numbers, codes, one, one), batches, state, shape, state[0], state[0], (0, 0.0, 0.0), 0)
    predict(numbers, codes, state[0], shape, True)
