"""Read the rows of feedback and of catalog changes. One bad row refuses them all."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from math import isnan
from typing import Any

from app.errors import Forbidden, Invalid
from app.recommend.duplicates import SentEvent, digest
from app.recommend.shapes import spell_id
from app.recommend.view import RecommenderView
from models.errors import CellError, quote, quote_all
from models.tables import cells, dates
from models.tables.columns import Column, Names
from models.tables.numbers import read_number
from models.tasks.recommend.events import Attributes, Event
from models.tasks.recommend.visibility import HIDDEN

_MOST_ATTRIBUTES = 1_000
_NUMBER = Column(name="rating", type="number")
_BOOLEAN = Column(name="flag", type="boolean")
_DATE = Column(name="time", type="datetime")
_UNIX_TIME = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
_LARGEST_QUANTITY = 10**12
#: In seconds. A local time without its zone is up to 14 hours ahead.
_MOST_AHEAD = 86_400
#: In seconds: how long a page may hold an event back.
_TOKEN_DELAY = 3_600


class _Row:
    """Its fields go by their usual keys, or by the names of the training columns."""

    def __init__(
        self, find_key: Callable[..., str | None], number: int, values: Mapping[str, Any]
    ) -> None:
        self.rest = dict(values)
        self._number, self._find_key = number, find_key
        self.place = f"Row {number + 1}"

    def take(self, field: str, read: Any) -> Any:
        key = field if field in self.rest else self._find_key(field, *self.rest)
        if key is None or (value := self.rest.pop(key)) is None:
            return None
        try:
            return read(value)
        except ValueError as error:
            raise CellError(key, self._number, str(error)) from None

    def require_id(self, field: str) -> str:
        if (found := self.take(field, spell_id)) is None:
            raise Invalid("missing_feature", f"{self.place} lacks '{field}'.")
        return str(found)

    def flag(self, field: str) -> bool | None:
        truth = self.take(field, lambda value: cells.read_boolean(value, _BOOLEAN))
        return None if truth is None else bool(truth == 1)


def _rows(view: RecommenderView, rows: Sequence[Mapping[str, Any]]) -> Iterator[_Row]:
    @cache
    def find_key(field: str, *keys: str) -> str | None:
        names = Names(keys)
        return names.find(field) or names.find(view.recommender.columns.get(field) or field)

    return (_Row(find_key, number, values) for number, values in enumerate(rows))


def acting_user(view: RecommenderView, named: object, place: str) -> str:
    if (user := view.user(named)) is not None:
        return user
    if view.principal.token:
        raise Forbidden("user_not_allowed", "A token without a user cannot give feedback.")
    raise Invalid("missing_feature", f"{place} lacks 'user'.")


def read_feedback(view: RecommenderView, rows: Sequence[Mapping[str, Any]]) -> list[SentEvent]:
    sent, now = [], time.time()
    for number, row in enumerate(_rows(view, rows)):
        user = acting_user(view, row.take("user", spell_id), row.place)
        item = row.require_id("item")
        if view.principal.token:
            view.item(item)
        event = Event("rating", item, row.take("rating", _read_rating))
        dismissed = event_id = list_id = None
        if row.rest:
            dismissed, event = row.flag("dismissed"), _with_details(event, row, now)
            event_id, list_id = row.take("id", _read_text), row.take("list", _read_text)
            _check_unknown_fields(row, event, dismissed)
        events = []
        if not dismissed or event.value is not None or event.quantity is not None:
            view.recommender.scale.check_event(event, row.place)
            events.append(event)
        if dismissed:
            events.append(Event("dismiss", item, time=event.time))
        for part, event in enumerate(events):
            by_id = digest(view.model.id, user, event_id, part) if event_id else None
            by_content = None
            if event.time is not None:
                by_content = digest(view.model.id, user, *event[:3], *event[4:8])
                if view.principal.token:
                    # A browser's clock may be wrong, or set so as to bend a trend.
                    event = event._replace(time=min(max(event.time, now - _TOKEN_DELAY), now))
            sent.append(SentEvent(user, event, list_id, number, event_id, by_id, by_content))
    return sent


def _with_details(event: Event, row: _Row, now: float) -> Event:
    def read_past_time(value: object) -> float | None:
        if (seconds := read_time(value)) is not None and not 0 <= seconds <= now + _MOST_AHEAD:
            when = "before 1970" if seconds < 0 else "in the future"
            raise ValueError(f"{quote(value)} is {when}. Send when the event happened.")
        return seconds

    name = row.take("event", _read_text)
    return event._replace(
        type=name and name.casefold(),
        quantity=row.take("quantity", _read_quantity),
        basket=row.take("basket", _read_text),
        time=row.take("time", read_past_time),
    )


def _read_rating(value: object) -> float:
    return read_number(value, _NUMBER)


def _read_text(value: object) -> str | None:
    return None if cells.as_text(value) is None else spell_id(value)


def _read_quantity(value: object) -> float | None:
    if abs(quantity := read_number(value, _NUMBER)) > _LARGEST_QUANTITY:
        raise ValueError(f"a quantity lies within ±{_LARGEST_QUANTITY:,}.")
    return None if isnan(quantity) else float(quantity)


def read_time(value: object) -> float | None:
    """Seconds since 1970, from a date or from a Unix time in seconds or a finer unit."""
    text = cells.as_text(value) or ""
    # 20240122 is a date.
    if _UNIX_TIME.fullmatch(text) and not dates.is_valid_date(text):
        unit = next((x for x in (1, 10**3, 10**6) if float(text) < 1e11 * x), 10**9)
        return float(text) / unit
    return None if isnan(seconds := dates.read_datetime(text, _DATE)) else seconds


def _check_unknown_fields(row: _Row, event: Event, dismissed: bool | None) -> None:
    """A misspelled rating, dismissal or return must not count as a plain choice."""
    if event.type is None and event.value is None and dismissed is None and row.rest:
        raise Invalid(
            "invalid_request",
            f"{row.place} has no rating or event, and the unknown {quote_all(row.rest)}.",
        )
    given = {"rating": event.value, "quantity": event.quantity, "dismissed": dismissed}
    for key in row.rest if event.type else ():
        if (meant := _misspelled_field(key[:20])) and given[meant] is None:
            raise Invalid(
                "invalid_request",
                f"{row.place} has the unknown {quote(key)}. Name it '{meant}', or leave it out.",
            )


@lru_cache(maxsize=1_000)
def _misspelled_field(key: str) -> str | None:
    close = get_close_matches(key.casefold(), ("rating", "quantity", "dismissed"), 1, 0.85)
    return close[0] if close else None


def plain_attributes(values: Mapping[str, Any]) -> Attributes:
    """A list of tags is stored as a table would hold it."""
    return {name.strip(): cells.join_tags(value) for name, value in values.items()}


def read_patches(
    view: RecommenderView, rows: Sequence[Mapping[str, Any]], side: str
) -> dict[str, Attributes]:
    recommender = view.recommender
    patches: dict[str, Attributes] = {}
    for row in _rows(view, rows):
        patch = patches.setdefault(row.require_id(side), {})
        if side == "item" and Names(list(row.rest)).find(HIDDEN):
            patch[HIDDEN] = row.flag(HIDDEN)
        attributes = plain_attributes(row.rest)
        recommender.engine.check_attributes(side, attributes)
        patch |= attributes
    if len(set(recommender.attributes.fields).union(*patches.values())) > _MOST_ATTRIBUTES:
        raise Invalid("too_many_columns", f"A catalog has at most {_MOST_ATTRIBUTES:,} attributes.")
    return recommender.attributes.typed(patches) if side == "item" else patches
