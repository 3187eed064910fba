"""Base classes for typed requests and reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    model_validator,
    with_config,
)
from pydantic_core import core_schema

#: Each unknown field takes time to report.
_MOST_FIELDS = 1_000


def _set_fail_fast(schema: object) -> None:
    """Pydantic would report each entry of a list, which for a million takes many seconds."""
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        schema = [part for name, part in schema.items() if name not in ("default", "metadata")]
    if isinstance(schema, list | tuple):
        for part in schema:
            _set_fail_fast(part)


class Strict(BaseModel):
    """Something that a user writes: an unknown field or a non-finite number is refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: object) -> object:
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"there are {len(given):,} fields, most of them unknown")
        return given

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        _set_fail_fast(schema := handler(source))
        return schema


class Record(BaseModel):
    """Something that fitserve writes."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


def keeps_optional_keys[Keys: type](keys: Keys) -> Keys:
    """For a TypedDict inside a `Record`, whose config would make OpenAPI require every key."""
    required = sorted(vars(keys)["__required_keys__"])
    return with_config(json_schema_extra=lambda schema: schema.update(required=required))(keys)


@dataclass(frozen=True)
class DescribedAs:
    """An annotation that gives a value a more exact type in OpenAPI than it is checked against.

    Stored reports are answered as they are, so that an odd one cannot make a listing fail.
    """

    shape: Any

    @classmethod
    def one_of(cls, shapes: Iterable[Any], discriminator: str) -> DescribedAs:
        return cls(Annotated[reduce(or_, shapes), Field(discriminator=discriminator)])

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.json_or_python_schema(
            handler.generate_schema(self.shape),
            handler(source),
            serialization=core_schema.simple_ser_schema("any"),
        )
