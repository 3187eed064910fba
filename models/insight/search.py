"""Choose each trial's params: from a shuffled grid, or by Optuna's TPE sampler."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import optuna
from optuna import distributions

from models.tasks.search import Range, Search

optuna.logging.set_verbosity(optuna.logging.ERROR)
#: A point of the search: for a list the position of the value, and for a range the value.
Point = dict[str, Any]


def _distribution(values: Sequence[Any] | Range) -> distributions.BaseDistribution:
    if not isinstance(values, Range):
        return distributions.CategoricalDistribution(list(range(len(values))))
    if isinstance(values.low, int) and isinstance(values.high, int) and values.whole:
        return distributions.IntDistribution(values.low, values.high, values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)


def next_point(search: Search, seed: int, tried: Sequence[tuple[Point, float | None]]) -> Point:
    """`tried` has every trial so far, with its loss once it has one."""
    if (size := search.grid_size) is not None and size <= search.most_trials:
        # Shuffled, so that a grid cut short by time has still sampled all of it.
        position = np.random.default_rng(seed).permutation(size)[len(tried)]
        lengths = [len(values) for values in search.params.values() if isinstance(values, list)]
        return dict(zip(search.params, map(int, np.unravel_index(position, lengths)), strict=True))
    space = {name: _distribution(values) for name, values in search.params.items()}
    # Each worker rebuilds the study from the shared trials, so that no other store is needed.
    trial = partial(optuna.trial.create_trial, distributions=space)
    ended = [trial(params=point, value=loss) for point, loss in tried if loss is not None]
    for attempt in count():
        sampler = optuna.samplers.TPESampler(
            seed=(seed + 1_000 * len(tried) + attempt) % 2**32,
            n_startup_trials=6 if attempt < 3 else 10**9,
        )
        study = optuna.create_study(sampler=sampler)
        study.add_trials(ended)
        point = study.ask(space).params
        if attempt >= 20 or all(point != earlier for earlier, _ in tried):
            break
    return point


def params_at(search: Search, point: Point) -> dict[str, Any]:
    return {
        name: point[name] if isinstance(values, Range) else values[point[name]]
        for name, values in search.params.items()
    }
