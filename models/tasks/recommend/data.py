"""Read a recommender's dataset, feedback and attributes, and number users and items."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.table import Table
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.catalog import read_attributes
from models.tasks.recommend.events import FeedbackUpdates, NetFeedback
from models.tasks.recommend.interactions import Interactions, number_ids, read_feedback
from models.tasks.recommend.requests import RecommendRequest
from models.tasks.recommend.scale import FeedbackKind, Scale

_COUNT_WORDS = re.compile(r"(?i)count|plays|views|clicks|quantity|qty|visits|purchases|listens")


@dataclass
class NumberedFeedback:
    scale: Scale
    users: dict[str, int]
    items: dict[str, int]
    #: The dataset's rows. Versions keep these apart, as feedback can be undone.
    uploaded: Interactions
    #: The dataset's rows and the feedback since.
    data: Interactions
    user_attributes: AttributeTable
    item_attributes: AttributeTable
    rows: dict[str, int]
    users_with_feedback: list[int]


def read_data(
    request: RecommendRequest, tables: Mapping[str, Table], updates: FeedbackUpdates
) -> NumberedFeedback:
    roles = request.user, request.item, request.rating, request.time
    import polars as pl

    if "dataset" in tables:
        frame = read_feedback(tables["dataset"], *roles)
    else:
        ids = pl.Series([], dtype=pl.Categorical)
        frame = pl.DataFrame({"user": ids, "item": ids, "value": np.zeros(0)})
    rows = {"incomplete": len(tables.get("dataset", ())) - len(frame)}
    users: dict[str, int] = {}
    items: dict[str, int] = {}
    numbered = number_ids(frame["user"], users), number_ids(frame["item"], items)
    values = frame["value"].to_numpy()
    times = frame["time"].to_numpy() if request.time else None
    sent = [x.value or 1.0 for some in updates.events.values() for x in some if x.kind == "rating"]
    scale = _scale(values if len(values) else np.array(sent), request)
    add_up = scale.kind == "implicit"

    net_by_user = {user: NetFeedback.of(events, add_up) for user, events in updates.events.items()}
    feedback = [
        (users.setdefault(user, len(users)), items.setdefault(item, len(items)), value)
        for user, net in net_by_user.items()
        for item, value in net.values.items()
        if value is not None
    ]
    described = {user: x.attributes for user, x in net_by_user.items() if x.attributes}
    user_attributes = read_attributes(request, "user", tables.get("users"), users, described)
    item_attributes = read_attributes(request, "item", tables.get("items"), items, updates.items)

    shape = (len(users), len(items))
    unmerged = Interactions(*numbered, values.astype(np.float32), times, shape)
    data = uploaded = unmerged.merged(add_up)
    rows |= {"repeated": len(frame) - len(uploaded), "feedback": len(feedback)}
    if feedback:
        data = _joined(uploaded, np.array(feedback), scale).merged(add_up)
    attributes, active = (user_attributes, item_attributes), [user for user, _, _ in feedback]
    return NumberedFeedback(scale, users, items, uploaded, data, *attributes, rows, active)


def _joined(data: Interactions, feedback: Array, scale: Scale) -> Interactions:
    """Feedback counts as later than every uploaded row."""
    users, items, values = feedback.T
    if scale.kind != "implicit":
        values = values.clip(scale.low, scale.high)
    values = values.round() if scale.kind == "binary" else values
    pairs = (data.users, users), (data.items, items), (data.values, values)
    users, items, values = (np.append(old, new.astype(old.dtype)) for old, new in pairs)
    if (times := data.times) is not None:
        times = np.append(times, times.max() + 1 + np.arange(len(feedback)))
    return Interactions(users, items, values, times, data.shape)


def _kind(values: Array, name: str | None) -> FeedbackKind:
    low, high = values.min(), values.max()
    if name is None or low == high:
        return "implicit"
    if low == 0 and high == 1 and np.isin(values, (0, 1)).all():
        return "binary"
    # Ratings spread over their scale, and counts trail off far above their middle.
    trails_off = high > 10 and np.median(values) < high / 6
    return "implicit" if low >= 0 and (trails_off or _COUNT_WORDS.search(name)) else "ratings"


def _scale(values: Array, request: RecommendRequest) -> Scale:
    params = request.params
    kind = params.feedback or ("ratings" if params.scale else _kind(values, request.rating))
    low, high = float(values.min()), float(values.max())
    if kind != "ratings":
        low, high = 0.0, 1.0
    elif params.scale:
        low, high = params.scale
    elif high in (5, 10):
        # Nobody may have given the lowest mark yet.
        low = min(low, 1.0)
    if not -1e9 <= low < high <= 1e9:
        raise InputError("invalid_target", "Ratings must differ, and lie within ±1e9. Set `scale`.")
    if high - low < 1e-5 * max(abs(low), abs(high)):
        # They are kept in single precision, which has under 200 steps on such a scale.
        detail = f"Ratings from {low} to {high} are too close for their size. Subtract {low}."
        raise InputError("invalid_target", detail)
    relevant_from = low + 0.75 * (high - low) if kind != "implicit" else 1e-9
    if params.relevant_from is not None:
        relevant_from = params.relevant_from
    scale = Scale(kind=kind, low=low, high=high, relevant_from=relevant_from)
    for value in np.unique(values)[[0, -1] if kind != "binary" else slice(None)]:
        scale.check(float(value), f"Column {quote(request.rating)}")
    return scale
