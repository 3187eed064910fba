"""Import Polars without the thread that it starts, for a process that is going to fork.

Polars has no option for this, so its start-up call is held back. pyproject.toml pins its minor
version, and a test counts the threads.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

_START_UP = "__register_startup_deps"
#: In Polars' order of preference.
_RUNTIMES = ("_polars_runtime_compat", "_polars_runtime_64", "_polars_runtime_32")
#: Neither Polars' allocator nor Arrow's may start a thread in a process that forks.
ENVIRONMENT = {
    "_RJEM_MALLOC_CONF": "background_thread:false",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}


def import_polars() -> Callable[[], None]:
    """Returns the start-up call, which each child makes once before it uses Polars."""
    runtime = import_module(f"{next(filter(find_spec, _RUNTIMES))}._polars_runtime")
    start_up, arguments = getattr(runtime, _START_UP), list[object]()
    setattr(runtime, _START_UP, arguments.append)
    import_module("polars")
    return partial(start_up, *arguments)
