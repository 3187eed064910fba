"""Read a recommender's dataset, feedback and attributes, and number users and items."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.table import Table
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.catalog import read_attributes
from models.tasks.recommend.clock import NO_CLOCK, Clock, active_time, as_seconds, without_future
from models.tasks.recommend.events import Event, FeedbackUpdates, NetFeedback
from models.tasks.recommend.history import NO_EVENTS, EventLog, Events, with_feedback
from models.tasks.recommend.infer_scale import infer_scale
from models.tasks.recommend.requests import RecommendRequest
from models.tasks.recommend.scale import Role, Scale
from models.tasks.recommend.tables import LOG_SCHEMA, ROLES, as_events, number_ids, read_log

#: Feedback that all came within this time was loaded at once, and its order says nothing.
_SHORTEST_ORDERED = 3_600


@dataclass
class NumberedFeedback:
    scale: Scale
    clock: Clock
    users: dict[str, int]
    items: dict[str, int]
    #: The dataset's rows. Versions keep these apart, as feedback can be undone.
    uploaded: EventLog
    #: The dataset's rows and the feedback since.
    log: EventLog
    user_attributes: AttributeTable
    item_attributes: AttributeTable
    rows: dict[str, int]
    users_with_feedback: list[int]
    warnings: list[str]


def read_data(
    request: RecommendRequest, tables: Mapping[str, Table], updates: FeedbackUpdates
) -> NumberedFeedback:
    nets = {user: NetFeedback.of(events) for user, events in updates.events.items()}
    said = [(u, x.item, x.type, x.value, x.quantity) for u, net in nets.items() for x in net.events]
    sent = pl.DataFrame(said, LOG_SCHEMA, orient="row")
    table = tables.get("dataset")
    frame = sent.clear() if table is None else read_log(table, request.model_dump(include={*ROLES}))
    scale, warnings = infer_scale(sent if table is None else frame, request)

    users: dict[str, int] = {}
    items: dict[str, int] = {}
    numbers = [
        number_ids(frame[x], known, sent[x]) for x, known in (("user", users), ("item", items))
    ]
    described = {user: x.attributes for user, x in nets.items() if x.attributes}
    user_attributes = read_attributes(request, "user", tables.get("users"), users, described)
    item_attributes = read_attributes(request, "item", tables.get("items"), items, updates.items)

    seconds, clock = _read_times(request, table, frame, nets, updates.uploaded_at, warnings)
    events = as_events(frame, numbers[1], seconds, scale) if len(frame) else NO_EVENTS
    uploaded = EventLog.sorted(numbers[0], events, (len(users), len(items)))
    joined = {
        users[user]: with_feedback(uploaded.of_user(users[user]), net, items, scale, clock)
        for user, net in nets.items()
        if user in users and (net.events or net.retracted)
    }
    log = _latest_ratings(_replaced(uploaded, joined))
    if not np.any((log.events.weights > 0) | (log.events.roles == Role.RATING)):
        raise InputError(
            "invalid_target",
            "No event shows interest: each is a return, has a weight or a count of 0, or has been "
            "taken back. Add purchases or views, or give a type a weight in `events`.",
        )
    if clock["is_ordered"]:
        clock["span"] = max(float(active_time(log.events.times)[1][-1]), 1.0)

    rows = {
        "incomplete": (0 if table is None else len(table)) - len(frame),
        "repeated": int(np.sum(np.diff(np.sort(uploaded.pair_keys())) == 0)),
        "feedback": len(sent),
    }
    if returns := int(np.sum(log.events.roles == Role.RETURN)):
        rows["returns"] = returns
    numbered = users, items, uploaded, log, user_attributes, item_attributes
    return NumberedFeedback(scale, clock, *numbered, rows, list(joined), warnings)


def _read_times(
    request: RecommendRequest,
    table: Table | None,
    frame: pl.DataFrame,
    nets: Mapping[str, NetFeedback],
    uploaded_at: float,
    warnings: list[str],
) -> tuple[Array, Clock]:
    clock = NO_CLOCK | {"uploaded_at": uploaded_at}
    seconds = np.zeros(len(frame), np.uint32)
    if table is None:
        times = [_moment(x) for net in nets.values() for x in net.events]
        clock["is_ordered"] = clock["is_dated"] = bool(np.ptp(times or [0]) >= _SHORTEST_ORDERED)
    elif request.time:
        is_datetime = table.profile.column(request.time).type == "datetime"
        seconds, clock["is_dated"] = as_seconds(frame["time"].to_numpy(), is_datetime, uploaded_at)
        seconds, moved = without_future(seconds, uploaded_at)
        if moved:
            warnings.append(
                f"{moved:,} of the times in {quote(request.time)} are in the future. They count as "
                "the latest of the others."
            )
        clock["is_ordered"], clock["last_upload"] = True, int(seconds.max())
    return seconds, clock


def _moment(event: Event) -> float:
    return event.time or event.received or 0.0


def _replaced(log: EventLog, by_user: Mapping[int, Events]) -> EventLog:
    """With some users' events replaced."""
    if not by_user:
        return log
    others = log.take(~np.isin(log.users, list(by_user)))
    counts = [len(x.items) for x in by_user.values()]
    users = np.append(others.users, np.repeat(np.array(list(by_user), np.int32), counts))
    return EventLog.sorted(users, Events.join([others.events, *by_user.values()]), log.shape)


def _latest_ratings(log: EventLog) -> EventLog:
    """A rating that a later one replaces must not stand for it in the training rows."""
    rated = np.flatnonzero(log.events.roles == Role.RATING)[::-1]
    _, latest = np.unique(log.pair_keys()[rated], return_index=True)
    if len(latest) == len(rated):
        return log
    is_kept = log.events.roles != Role.RATING
    is_kept[rated[latest]] = True
    return log.take(is_kept)
