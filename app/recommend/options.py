"""The options of a list that requests and jobs share."""

from collections.abc import Callable, Sequence

from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.rules import split_filter


def split_entries(entries: Sequence[object], find: Callable[[str], object]) -> list[str]:
    """Commas separate, except in an entry that is known as it stands."""
    texts = map(str, entries)
    parts = (part for x in texts for part in (x.split(",") if find(x) is None else [x]))
    return [part.strip() for part in parts if part]


def read_attributes(
    recommender: Recommender,
    filters: Sequence[str],
    fields: Sequence[str],
    require: Callable[[str], str],
) -> tuple[tuple[tuple[str, str], ...], list[str]]:
    """The filters and the fields. `require` spells a name as the catalog does, or refuses it."""
    conditions = tuple((require(name), value) for name, value in map(split_filter, filters))
    return conditions, list(map(require, split_entries(fields, recommender.attributes.names.find)))
