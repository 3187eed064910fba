"""Choose which process Linux kills when memory runs out."""

from contextlib import suppress
from pathlib import Path


def volunteer_for_oom_killer() -> None:
    """So that it picks this process, and not the API or the database."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
