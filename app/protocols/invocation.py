"""Read a request in MLflow's scoring format."""

from typing import Annotated, Any

import msgspec

from app.isolation.parser import require_parser_if_large
from app.protocols.frames import SplitFrame, read_frame, with_named_header
from app.serving.formats import check_json, read_body_rows
from app.settings import Settings
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.parsing import decode_json

#: The largest body that is scanned for `"params"` on the event loop.
_SEARCHED_BYTES = 2**24


class Params(msgspec.Struct):
    """Others are ignored, as MLflow ignores those that a model does not declare."""

    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    version: str | int | None = None


class _WithParams(msgspec.Struct):
    params: Params | None = None


class _Tables(msgspec.Struct):
    dataframe_split: SplitFrame | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None


def read_params(body: bytes, settings: Settings) -> Params:
    if len(body) < _SEARCHED_BYTES and b'"params"' not in body:
        return Params()
    check_json(body, settings)
    found: Params | None = decode_json(body, _WithParams, allow_nan=True).params
    return found or Params()


def read_invocation(
    body: bytes, content_type: str, settings: Settings, inputs: Inputs
) -> tuple[Rows, None]:
    if content_type.startswith("text/csv"):
        require_parser_if_large(body)
        return read_body_rows(inputs, with_named_header(body, inputs), content_type, settings), None
    check_json(body, settings)
    frames = msgspec.structs.astuple(decode_json(body, _Tables, allow_nan=True))
    if len(given := [frame for frame in frames if frame is not None]) != 1:
        raise InputError(
            "invalid_request",
            "Send one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`.",
        )
    return read_frame(inputs, given[0], settings.max_predict_rows), None
