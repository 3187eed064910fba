"""How both sides of the `trees` suite time a model call."""

import timeit


def best_seconds(call, x):
    number = max(1, 300 // len(x))
    return (
        min(timeit.repeat(lambda: call(x), number=number, repeat=3 if len(x) > 1_000 else 20))
        / number
    )
