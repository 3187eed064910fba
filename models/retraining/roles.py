"""Which columns a version needs, and for what."""

from typing import Any

from models.retraining.columns import PREDICTED_AT, Roles
from models.tables.table import Table
from models.tables.times import find_row_times
from models.tasks.reports import Report


def find_roles(version: Report, request: Any, history: Table | None) -> Roles:
    """A recommender's ids come first. With the `history`, its time is found if none is named."""
    if version.feedback is not None:
        ids = (request.user, request.item)
        # Only a rating or a count can be corrected. Another quantity or weight is another event.
        of_rows = version.feedback.values in ("quantities", "weights")
        named = request.event, request.quantity, request.basket, request.rating if of_rows else None
        of_event = tuple(filter(None, named))
        ratings = (request.rating,) if request.rating and not of_rows else ()
        return Roles((*ids, *of_event), ratings, request.time, ids, False, of_event, request.basket)
    targets, time = tuple(version.targets()), request.split.time
    if time is None and version.split and version.split.method == "time":
        time = version.split.column if version.split.column != PREDICTED_AT else None
    if time is None and history is not None:
        times = find_row_times(history, {*targets, PREDICTED_AT})
        time = next((x.name for x in times if not x.is_year), None)
    features = [*(x.name for x in version.inputs), *version.evaluation_columns, request.split.group]
    features.append(getattr(request, "weight", None))
    has_classes = version.classes is not None or version.positive is not None
    features = [x for x in dict.fromkeys(features) if x not in targets]
    return Roles(tuple(filter(None, features)), targets, time, has_classes=has_classes)
