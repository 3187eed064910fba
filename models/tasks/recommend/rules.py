"""A merchandising rule as a backend writes it."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from models.errors import InputError, quote
from models.shapes import Strict
from models.tables.cells import as_text

WIDEST_WINDOW = 100
#: Anything but a comparison with what is neither a number nor a date, such as `=>0` or `>`.
_CONDITION = re.compile(r"!*+([<>]=?\s*[-+.]*\d|\s*[^<>=\s])")


def split_filter(text: str) -> tuple[str, str]:
    name, colon, condition = text.partition(":")
    if not colon:
        raise InputError("invalid_request", f"The filter {quote(text)} is not ATTRIBUTE:VALUE.")
    return name, condition


def _check_filter(text: str) -> str:
    if not _CONDITION.match(text.partition(":")[2]):
        raise ValueError(f"{quote(text)} is not a filter like brand:Acme, brand:!Acme or stock:>0")
    return text


def _refuse_repeats(what: str, values: Iterable[Hashable]) -> None:
    met = set()
    for value in values:
        if value in met:
            raise ValueError(f"two pins have the {what} {quote(value)}")
        met.add(value)


Filter = Annotated[str, Field(max_length=2_000), AfterValidator(_check_filter)]
ItemId = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | int | float)]


class Boost(Strict):
    filter: Filter | None = None
    """The items to boost. Give this or `items`."""
    items: list[ItemId] | None = Field(None, min_length=1, max_length=1_000)
    factor: float = Field(ge=0.001, le=1_000)
    """Above 1 raises an item, and below 1 lowers it. The factors of several boosts multiply."""

    @model_validator(mode="after")
    def _names_items_once(self) -> Self:
        if (self.filter is None) == (self.items is None):
            raise ValueError("a boost takes either `filter` or `items`")
        return self


class Pin(Strict):
    item: ItemId
    position: int = Field(ge=1, le=1_000)
    """From 1, counted across pages."""


class Diversity(Strict):
    attribute: str = Field(max_length=500)
    at_most: int = Field(ge=1, lt=WIDEST_WINDOW)
    """So many items may share a value. Each tag of a list counts."""
    window: int = Field(10, ge=2, le=WIDEST_WINDOW)
    """Among any so many items in a row."""

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.at_most >= self.window:
            raise ValueError(f"`at_most` must be less than `window`, which is {self.window}")
        return self


class Rule(Strict):
    filters: list[Filter] = Field([], max_length=20)
    """An item must pass all. They may name attributes that are not public."""
    boosts: list[Boost] = Field([], max_length=50)
    pins: list[Pin] = Field([], max_length=50)
    diversity: list[Diversity] = Field([], max_length=3)

    @model_validator(mode="after")
    def _has_distinct_pins(self) -> Self:
        _refuse_repeats("item", (pin.item for pin in self.pins))
        _refuse_repeats("position", (pin.position for pin in self.pins))
        return self


@dataclass(frozen=True, slots=True, eq=False)
class NamedRule:
    """Hashed by identity, so that finding its compiled form costs nothing."""

    name: str
    rule: Rule
