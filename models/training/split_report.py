"""What a report says about the split: its method, the fit that was measured, and warnings."""

from typing import Literal

from models.errors import quote
from models.tasks.reports import SplitReport
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT, Split
from models.training.split import Parts, Side, SplitKeys


def describe_split(keys: SplitKeys, parts: Parts, origins: int) -> SplitReport:
    if not parts.holds_out:
        return SplitReport(method="none", description="No rows were held out.")
    method: Literal["time", "group", "column", "random"]
    if keys.is_predefined:
        method, made = "column", f"Rows went to the side that {quote(keys.column)} names"
    elif keys.times is not None:
        method, made = "time", f"The latest rows by {quote(keys.column)} were held out"
        made += f", at {origins} origins" if origins > 1 else ""
    elif keys.column:
        method, made = "group", f"Rows with one {quote(keys.column)} were kept on one side"
    else:
        method, made = "random", "Rows were split at random"
        made += "" if keys.groups is None else ", with those that belong together on one side"
    sentence = f"{made}, as {keys.why}."
    return SplitReport(method=method, column=keys.column, origins=origins, description=sentence)


def describe_fit(keys: SplitKeys, parts: Parts, refitted: bool, origins: int) -> str:
    if not parts.holds_out:
        return "The served fit, on the rows that it learned from."
    if not refitted:
        return "The served fit, which learned from the training rows alone."
    fits = "A fit on the training rows"
    fits += ", and for the test rows, fits on all earlier rows" if origins else ""
    rows = "all but the test rows" if len(keys.on(Side.TEST)) else "all rows"
    return f"{fits}. The served version was then refitted on {rows}."


def split_warnings(keys: SplitKeys, split: Split, parts: Parts) -> list[str]:
    if (count := keys.real_count) < FEWEST_ROWS_TO_SPLIT and not parts.holds_out:
        rows = "rows" if count == keys.count else "rows that are not synthetic"
        return [
            f"With {count} {rows}, fewer than {FEWEST_ROWS_TO_SPLIT}, none were held out: the "
            "metrics describe the training rows, and no setting was chosen for you."
        ]
    return [
        f"No rows were left for {name}: the groups or times are too few to divide."
        for name, share in (("validation", split.validation), ("test", split.test))
        if share and name not in parts.named()
    ]
