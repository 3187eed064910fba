"""Half a step of alternating least squares: one small ridge problem per user or per item."""

import numpy as np
from numba import njit, uint32

from models.arrays import Array


@njit(cache=True, nogil=True, fastmath=True)
def solve_rows(
    starts: Array,
    others: Array,
    targets: Array,
    weights: Array,
    means: Array,
    variances: Array,
    priors: Array,
    penalties: Array,
    solved: Array,
    uncertainty: Array,
) -> float:
    """Fill `solved` and `uncertainty`, and return the expected weighted squared error.

    Row i has the cells `starts[i]:starts[i + 1]`. Vectors end in a bias: a cell's target is
    fitted by this row's bias, the other side's, and the product of the two sides' factors.
    The other side's `variances` add to the penalty, and the penalty pulls toward `priors`.
    """
    width = means.shape[1]
    last = width - 1
    gram = np.empty((width, width), np.float32)
    right = np.empty(width, np.float32)
    other_variance = np.empty(width, np.float32)
    vector = np.empty(width, np.float32)
    error = 0.0
    for row in range(len(starts) - 1):
        gram[:] = 0
        right[:] = 0
        other_variance[:] = 0
        for cell in range(starts[row], starts[row + 1]):
            other, weight = others[cell], weights[cell]
            for a in range(width):
                vector[a] = means[other, a]
                other_variance[a] += weight * variances[other, a]
            target = targets[cell] - vector[last]
            vector[last] = 1
            error += weight * target * target
            for a in range(width):
                scaled = weight * vector[a]
                right[a] += scaled * target
                for b in range(width):
                    gram[a, b] += scaled * vector[b]
        error += other_variance[last]
        other_variance[last] = 0
        for a in range(width):
            evidence = gram[a, a] + other_variance[a]
            gram[a, a] = evidence + penalties[a]
            uncertainty[row, a] = 1 / gram[a, a]
            error += evidence / gram[a, a]
            vector[a] = right[a] + penalties[a] * priors[row, a]
        _solve_in_place(gram, vector)
        for a in range(width):
            solved[row, a] = vector[a]
            error += vector[a] * (penalties[a] * (priors[row, a] - vector[a]) - right[a])
    return error


@njit(cache=True, nogil=True, fastmath=True)
def fold_in(factors: Array, gram: Array, items: Array, confidences: Array) -> Array:
    """A user's vector in implicit ALS. `gram` has all items' products and the penalty."""
    width = len(gram)
    matrix, vector, row = gram.copy(), np.zeros(width, np.float32), np.empty(width, np.float32)
    for i in range(len(items)):
        confidence = confidences[i]
        if confidence:
            for a in range(width):
                row[a] = factors[items[i], a]
                vector[a] += (confidence + np.float32(1)) * row[a]
            for a in range(width):
                scaled = confidence * row[a]
                for b in range(width):
                    matrix[a, b] += scaled * row[b]
    _solve_in_place(matrix, vector)
    return vector


@njit(inline="always")
def _solve_in_place(matrix: Array, vector: Array) -> None:
    """Elimination on a positive definite matrix. LAPACK's call costs more at this size."""
    size = len(vector)
    for pivot in range(size):
        # Rounding can use up a pivot where the penalty is tiny.
        inverse = np.float32(1) / max(matrix[pivot, pivot], np.float32(1e-6))
        matrix[pivot, pivot] = inverse
        pivot_row = matrix[pivot]
        for a in range(pivot + 1, size):
            share = pivot_row[a] * inverse
            vector[a] -= share * vector[pivot]
            below = matrix[a]
            for b in range(uint32(a), uint32(size)):
                below[b] -= share * pivot_row[b]
    for a in range(size - 1, -1, -1):
        total = vector[a]
        for b in range(a + 1, size):
            total -= matrix[a, b] * vector[b]
        vector[a] = total * matrix[a, a]


def warm_up() -> None:
    numbers, matrix = np.zeros(1, np.float32), np.zeros((1, 1), np.float32)
    whole = np.zeros(1, np.int32)
    fold_in(matrix, matrix, whole, numbers)
    solve_rows(whole, whole, numbers, numbers, matrix, matrix, matrix, numbers, matrix, matrix)
