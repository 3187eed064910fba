"""JSON in, with errors in the user's terms, and JSON out."""

from codecs import BOM_UTF8
from collections.abc import Buffer
from typing import Any

import msgspec
import orjson
import pydantic_core

from models.errors import InputError
from models.json_size import MOST_NESTING, JsonMeter, too_deep


def decode_json(
    body: Buffer, shape: Any = Any, head_only: bool = False, allow_nan: bool = False
) -> Any:
    """`head_only` checks the nesting of the first MiB, for a `shape` of `msgspec.Raw` values.

    `allow_nan` takes NaN and Infinity, which Python's own encoder writes though JSON lacks them.
    """
    text = memoryview(body)
    if len(text) > MOST_NESTING:
        _check_nesting(bytes(text[: 2**20] if head_only else body))
    try:
        text = text[3:] if bytes(text[:3]) == BOM_UTF8 else text
        return _decode_with_nan(text, shape) if allow_nan else msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise too_deep() from None
    except msgspec.ValidationError as error:
        raise InputError("invalid_request", f"The JSON does not fit: {error}.") from None
    except ValueError as error:
        hint = "" if allow_nan else " Write a missing value as null, not NaN."
        raise InputError("invalid_json", f"This is not JSON: {error}.{hint}") from None


def _decode_with_nan(text: memoryview, shape: Any) -> Any:
    """msgspec is faster, but has no option for NaN."""
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return msgspec.convert(pydantic_core.from_json(bytes(text), allow_inf_nan=True), shape)


def _check_nesting(text: bytes) -> None:
    if text.count(b"[") + text.count(b"{") > MOST_NESTING:
        JsonMeter().feed(text)


def rows_decoder(fields: dict[str, Any], only: bool = False) -> msgspec.json.Decoder[Any] | None:
    """For `{"rows": [...]}`, with a struct per row. Its fields `f0`, `f1`, ... have these types.

    With `only`, a row with another field is refused.
    """
    names = {f"f{i}": name for i, name in enumerate(fields)}
    typed = list(zip(names, fields.values(), strict=True))
    try:
        row = msgspec.defstruct("Row", typed, rename=names, gc=False, forbid_unknown_fields=only)
    except ValueError:  # msgspec takes no quote or backslash in a name.
        return None
    rows = list[row]  # type: ignore[valid-type]
    return msgspec.json.Decoder(msgspec.defstruct("Body", [("rows", rows)]))


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
