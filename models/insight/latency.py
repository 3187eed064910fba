"""What one row costs to predict."""

import time
from collections.abc import Callable

import orjson

from models.features.inputs import Inputs
from models.features.rows import Rows

_MOST_SECONDS, _MOST_LETTERS = 0.02, 20_000


def milliseconds(predict: Callable[[], object], calls: int = 9) -> float:
    """The quickest of a few calls, by this thread's own clock, which other work moves least."""
    times = list[float]()
    while len(times) < calls and sum(times[1:]) < _MOST_SECONDS:
        started = time.thread_time()
        predict()
        times.append(time.thread_time() - started)
    return 1e3 * min(times)


def row_reader(inputs: Inputs, rows: Rows) -> Callable[[], Rows]:
    """Reads the first of the rows from a request's body, as serving does."""
    numeric = zip(inputs.numeric, rows.values[0].tolist(), strict=True)
    objects = zip(inputs.non_numeric, rows.block(0, 1).objects, strict=True)
    row = {x.name: x.json_value(value) for x, value in numeric}
    for spec, (cell, *_) in objects:
        row[spec.name] = (
            cell[:_MOST_LETTERS] if type(cell) is str else cell and spec.kind.to_json(cell)
        )
    body = orjson.dumps({"rows": [row]})
    return lambda: inputs.read_json(body, 1)
