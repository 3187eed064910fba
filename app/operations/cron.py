"""Cron expressions as crontab(5) reads them, in UTC, with a sixth field for seconds."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_CYCLES = (range(60), range(24), range(1, 32), range(1, 13), range(7), range(60))
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NAMES = ((), (), (), _MONTHS, _WEEKDAYS, ())


def next_time(cron: str, after: datetime) -> datetime:
    """Raises ValueError, with a clause that says what is wrong."""
    text = cron.strip().lower()
    fields = _NICKNAMES.get(text, text).replace("?", "*").split()
    if len(fields) not in (5, 6):
        raise ValueError("a cron expression has five fields, or six with seconds")
    fields = [
        ",".join(_plain(term, cycle, names) for term in field.split(","))
        for field, cycle, names in zip(fields, _CYCLES, _NAMES, strict=False)
    ]
    try:
        # CronSim has the seconds first.
        return next(CronSim(" ".join(fields[5:] + fields[:5]), after))
    except CronSimError as error:
        raise ValueError(f"the cron expression has a {str(error).lower()} field") from None
    except StopIteration, TypeError, AssertionError:
        raise ValueError("the cron expression never fires") from None


def _plain(term: str, cycle: range, names: tuple[str, ...]) -> str:
    """Spell out a range that wraps, such as `22-2` or `fri-mon`, which CronSim refuses."""
    if not (match := re.fullmatch(r"(\w+)-(\w+)(?:/([1-9][0-9]*))?", term)):
        return term
    positions = {str(x): i for i, x in enumerate(cycle)} | {x: i for i, x in enumerate(names)}
    first, last = (positions.get(end.lstrip("0") or "0") for end in match.group(1, 2))
    if first is None or last is None or first <= last:
        return term
    return ",".join(map(str, [*cycle[first:], *cycle[: last + 1]][:: int(match[3] or 1)]))
