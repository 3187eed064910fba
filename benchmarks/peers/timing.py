"""How a model call is timed, and the peer's end of `rig.peer_process`."""

import json
import sys
import timeit


def best_seconds(call, x):
    number = max(1, 300 // len(x))
    return (
        min(timeit.repeat(lambda: call(x), number=number, repeat=3 if len(x) > 1_000 else 20))
        / number
    )


def answer_calls(function):
    """The first line says that the peer is ready."""
    print("\n[null]", flush=True)
    for line in sys.stdin:
        print(f"\n{json.dumps([function(*json.loads(line))])}", flush=True)
