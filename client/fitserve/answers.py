"""A predict answer as columns, named as in the file of a scoring job."""

from typing import Any

from fitserve.tables import Columns

_NAMES = {
    "predictions": "prediction",
    "probabilities": "probability",
    "intervals": "interval",
    "distances": "distance",
    "values": "value",
    "scores": "score",
    "reasons": "reasons",
    "ids": "id",
}


def columns_of(answer: dict[str, Any]) -> Columns:
    columns: Columns = {}
    labels = answer.get("classes") or answer.get("actions")
    for field, name in _NAMES.items():
        if not (values := answer.get(field)):
            continue
        # Labels and reasons are lists of any length, which stay lists.
        has_tags = field == "reasons" or (field == "predictions" and labels)
        if has_tags or not isinstance(values[0], list):
            columns[name] = values
            continue
        suffixes = ("low", "high") if field == "intervals" else labels or range(len(values[0]))
        for suffix, column in zip(suffixes, zip(*values, strict=True), strict=True):
            columns[f"{name}_{_spelled(suffix)}"] = list(column)
    if explanations := answer.get("explanations"):
        columns["explained_base"] = [x["base"] for x in explanations]
        for name in dict.fromkeys(name for x in explanations for name in x["contributions"]):
            columns[f"contribution_{name}"] = [x["contributions"].get(name) for x in explanations]
    return columns


def extend(columns: Columns, more: Columns) -> None:
    """A column that only one side has is missing on the other."""
    before, added = (len(next(iter(x.values()), ())) for x in (columns, more))
    for name in columns | more:
        columns.setdefault(name, [None] * before).extend(more.get(name, [None] * added))


def _spelled(label: object) -> str:
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
