"""Params that several families have."""

from typing import Annotated, Literal

from pydantic import Field

ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e6)]] | None,
    Field(description="A weight per label, or `balanced` to give every class the same total."),
]
