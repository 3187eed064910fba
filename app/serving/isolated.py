"""Read a prediction's body in a parser process."""

import pickle
from collections.abc import Callable
from functools import lru_cache

from models.features.inputs import Inputs


@lru_cache(maxsize=64)
def _inputs(pickled: bytes) -> Inputs:
    return Inputs(pickle.loads(pickled))


def pickle_inputs(inputs: Inputs) -> bytes:
    return pickle.dumps(inputs.specs)


def read_with[Result](pickled_inputs: bytes, read: Callable[[Inputs], Result]) -> Result:
    return read(_inputs(pickled_inputs))
