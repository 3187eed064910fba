"""A line that shows how far an upload or a job is."""

import sys
from collections.abc import Callable

#: Takes a stage and the share that is done. A stage of None ends the work.
type Listener = Callable[[str | None, float], None]
_BAR_WIDTH, _LINE_WIDTH = 24, 60


def listener_for(wanted: bool | Listener | None) -> Listener | None:
    if callable(wanted):
        return wanted
    if wanted is None:
        wanted = _in_notebook() or bool(sys.stderr and sys.stderr.isatty())
    return _show if wanted else None


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def _show(stage: str | None, share: float) -> None:
    bar = ("█" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "░")
    line = "" if stage is None else f"{bar} {share:4.0%} {stage}"
    # A notebook shows stderr as an error, and in a terminal stdout may be a file of results.
    stream = sys.stdout if _in_notebook() else sys.stderr
    print(
        f"\r{line:<{_LINE_WIDTH}.{_LINE_WIDTH}}", end="" if stage else "\r", file=stream, flush=True
    )
