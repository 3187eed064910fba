"""Rules compiled against one state of a catalog."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import FIFOCache

from models.arrays import Array
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import fold
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.rules import Boost, Diversity, NamedRule, Rule, split_filter

#: For each state of a catalog.
_CACHE_BYTES = 64 * 2**20
_MOST_GROUPED_ITEMS, _BYTES_PER_GROUPED_ITEM = 10_000, 300
#: What an entry counts for at least, which bounds their number.
_LEAST_BYTES = 2**18
#: A product of many factors must not overflow a score.
_LARGEST_FACTOR = 1e6
#: The number of a diversity limit, and one value of its attribute.
type Group = tuple[int, object]


class RuleSet(NamedTuple):
    #: Where pins collide, those of the earlier rule stay.
    whole: tuple[NamedRule, ...] = ()
    filters_only: tuple[NamedRule, ...] = ()


class MissingAttributeError(Exception):
    """A rule's filter cannot be applied. To skip it would list what it was to keep out."""

    def __init__(self, rule: str, attribute: str) -> None:
        super().__init__(rule, attribute)
        self.rule, self.attribute = rule, attribute


@dataclass(slots=True)
class Merchandising:
    filters: tuple[tuple[str, str], ...] = ()
    factors: Array | None = None
    #: Items by position, in rising order.
    pins: dict[int, int] = field(default_factory=dict)
    diversity: tuple[Diversity, ...] = ()
    _groups: dict[int, tuple[Group, ...]] = field(default_factory=dict)

    def groups(self, attributes: AttributeTable, item: int) -> tuple[Group, ...]:
        """An item without a value is in no group."""
        if (found := self._groups.get(item)) is None:
            record = attributes.record(item, [x.attribute for x in self.diversity])
            found = tuple(
                (number, value)
                for number, limit in enumerate(self.diversity)
                for value in _values(record[limit.attribute])
            )
            if len(self._groups) >= _MOST_GROUPED_ITEMS:
                self._groups = {}
            self._groups[item] = found
        return found

    def size(self) -> int:
        grouped = _MOST_GROUPED_ITEMS * _BYTES_PER_GROUPED_ITEM if self.diversity else 0
        factors = 0 if self.factors is None else self.factors.nbytes
        return min(_LEAST_BYTES + grouped + factors, _CACHE_BYTES)


NO_RULES = Merchandising()
#: A catalog change makes a new table, and live trends do not. Reading a FIFO cache needs no lock.
_compiled: WeakKeyDictionary[AttributeTable, FIFOCache[RuleSet, Merchandising]] = (
    WeakKeyDictionary()
)
_compiling = threading.Lock()


def _values(cell: object) -> set[object]:
    if isinstance(cell, str):
        return {fold(tag) for tag in cell.split(TAG_SEPARATOR) if tag.strip()}
    return {cell} - {None}


def cached(recommender: Recommender, rules: RuleSet) -> Merchandising | None:
    try:
        return _compiled[recommender.attributes][rules]
    except KeyError:
        return None


def compile_rules(recommender: Recommender, rules: RuleSet) -> Merchandising:
    """Boosts, pins and diversity on what the catalog lacks are left out."""
    with _compiling:
        if (found := cached(recommender, rules)) is None:
            whole, find = [x.rule for x in rules.whole], recommender.attributes.names.find
            diversity = tuple(
                limit.model_copy(update={"attribute": name})
                for rule in whole
                for limit in rule.diversity
                if (name := find(limit.attribute))
            )
            filters = tuple(dict.fromkeys(_filters(recommender, rules)))
            factors = _factors(recommender, [x for rule in whole for x in rule.boosts])
            found = Merchandising(filters, factors, _pins(recommender, whole), diversity)
            # Its mask is then ready for the first list.
            recommender.visible(filters)
            empty: FIFOCache[RuleSet, Merchandising] = FIFOCache(_CACHE_BYTES, Merchandising.size)
            _compiled.setdefault(recommender.attributes, empty)[rules] = found
    return found


def _filters(recommender: Recommender, rules: RuleSet) -> Iterator[tuple[str, str]]:
    for named in rules.whole + rules.filters_only:
        for name, condition in map(split_filter, named.rule.filters):
            if (found := recommender.attributes.names.find(name)) is None:
                raise MissingAttributeError(named.name, name)
            yield found, condition


def _factors(recommender: Recommender, boosts: list[Boost]) -> Array | None:
    if not boosts:
        return None
    attributes, factors = recommender.attributes, np.ones(len(recommender.item_ids))
    for boost in boosts:
        if boost.filter is None:
            factors[recommender.numbers(boost.items or ())] *= boost.factor
            continue
        name, condition = split_filter(boost.filter)
        if found := attributes.names.find(name):
            factors[attributes.matching(found, condition)] *= boost.factor
    return factors.clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR).astype(np.float32)


def _pins(recommender: Recommender, rules: list[Rule]) -> dict[int, int]:
    pins: dict[int, int] = {}
    for pin in (x for rule in rules for x in rule.pins):
        item, position = recommender.items.get(pin.item), pin.position
        if item is not None and item not in pins.values():
            while position in pins:
                position += 1
            pins[position] = item
    return dict(sorted(pins.items()))
