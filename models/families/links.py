"""Link functions from logits to probabilities, and the cross-entropy."""

import numpy as np

from models.arrays import Array

_SIGNS = np.array([-1.0, 1.0])


def sigmoid(logits: Array) -> Array:
    """In a form that never overflows, and that keeps tiny probabilities exact."""
    return np.asarray(np.exp(-np.logaddexp(0.0, -logits)))


def probabilities(logits: Array) -> Array:
    """One column of logits gives two classes by the sigmoid. More columns go through softmax."""
    if logits.shape[1] == 1:
        return sigmoid(logits * _SIGNS)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return np.asarray(powers)


def cross_entropies(logits: Array, y: Array) -> Array:
    """Each row's loss, for logits as `probabilities` takes them and class codes `y`."""
    if logits.shape[1] == 1:
        return np.asarray(np.logaddexp(0, logits[:, 0]) - y * logits[:, 0])
    gaps = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(np.log(np.exp(gaps).sum(axis=1)) - gaps[np.arange(len(y)), y.astype(int)])
