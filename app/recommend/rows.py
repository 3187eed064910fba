"""Read the rows of feedback and of catalog changes. One bad row refuses them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from app.errors import Forbidden, Invalid
from app.recommend.shapes import spell_id
from app.recommend.view import RecommenderView
from models.errors import CellError, quote_all
from models.tables import cells
from models.tables.columns import Column, Names
from models.tables.numbers import read_number
from models.tasks.recommend.events import Attributes, Event
from models.tasks.recommend.visibility import HIDDEN

_MOST_ATTRIBUTES = 1_000
_NUMBER = Column(name="rating", type="number")
_BOOLEAN = Column(name="flag", type="boolean")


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


def read_feedback(
    view: RecommenderView, rows: Sequence[Mapping[str, Any]]
) -> list[tuple[str, Event]]:
    events = []
    for row in _rows(view, rows):
        user = acting_user(view, row.take("user", spell_id), row.place)
        item = row.require_id("item")
        if view.principal.token:
            view.item(item)
        rating = row.take("rating", lambda value: read_number(value, _NUMBER))
        dismissed = row.flag("dismissed")
        if rating is None and dismissed is None and row.rest:
            # It may be a misspelled rating or dismissal, which must not count as a plain choice.
            raise Invalid(
                "invalid_request",
                f"{row.place} has no rating, and the unknown {quote_all(row.rest)}.",
            )
        if rating is not None or not dismissed:
            view.recommender.scale.check(rating, row.place)
            events.append((user, Event("rating", item, rating)))
        if dismissed:
            events.append((user, Event("dismiss", item)))
    return events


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
