"""Base classes for typed requests and reports."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Something that a user writes: an unknown field or a non-finite number is refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Record(BaseModel):
    """Something that fitserve writes."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )
