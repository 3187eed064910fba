"""Read a prediction's body in a parser process."""

import pickle
from collections.abc import Callable
from functools import lru_cache

from models.errors import LimitError, quote
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.json_size import MOST_TEXT_BYTES


@lru_cache(maxsize=64)
def _inputs(pickled: bytes) -> Inputs:
    return Inputs(*pickle.loads(pickled))


@lru_cache(maxsize=64)
def pickle_inputs(inputs: Inputs) -> bytes:
    return pickle.dumps((inputs.specs, inputs.others))


def read_with[Asked](
    pickled_inputs: bytes, read: Callable[[Inputs], tuple[Rows, Asked]]
) -> tuple[Rows, Asked]:
    rows, asked = read(inputs := _inputs(pickled_inputs))
    # The API process splits each text into words at once. No body that it reads has one so long.
    for spec, cells in zip(inputs.non_numeric, rows.objects, strict=True):
        if (
            spec.kind.cell is str
            and max(map(len, filter(None, cells)), default=0) > MOST_TEXT_BYTES
        ):
            detail = f"A cell of {quote(spec.name)} has over {MOST_TEXT_BYTES:,} characters."
            raise LimitError("too_large", f"{detail} Send a shorter text.")
    return rows, asked
