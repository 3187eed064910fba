"""JSON in, with errors in the user's terms, and JSON out."""

import re
from codecs import BOM_UTF8
from collections.abc import Buffer
from typing import Any

import msgspec
import numpy as np
import orjson
import pydantic_core

from models.errors import InputError

#: Python's own bound follows the size of the thread's stack, and so differs between requests.
MOST_NESTING = 128

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
#: Keeps quotes as 0, and brackets as the signed bytes 1 and -1.
_TO_STEPS = bytes.maketrans(b'"[{]}', b"\0\1\1\xff\xff"), bytes(set(range(256)) - set(b'"[{]}'))


def decode_json(
    body: Buffer, shape: Any = Any, head_only: bool = False, allow_nan: bool = False
) -> Any:
    """`head_only` checks the nesting of the first MiB, for a `shape` of `msgspec.Raw` values.

    `allow_nan` takes NaN and Infinity, which Python's own encoder writes though JSON lacks them.
    """
    text = memoryview(body)
    try:
        if len(text) > MOST_NESTING and _is_too_deep(bytes(text[: 2**20] if head_only else body)):
            raise RecursionError
        text = text[3:] if bytes(text[:3]) == BOM_UTF8 else text
        return _decode_with_nan(text, shape) if allow_nan else msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise InputError(
            "invalid_json", f"The JSON is nested past the limit of {MOST_NESTING} levels."
        ) from None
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


def _is_too_deep(text: bytes) -> bool:
    if text.count(b"[") + text.count(b"{") <= MOST_NESTING:
        return False
    plain = _ESCAPE.sub(b"", text) if b"\\" in text else text
    steps = np.frombuffer(plain.translate(*_TO_STEPS), np.int8)
    in_string = np.logical_xor.accumulate(steps == 0)
    return bool(steps[~in_string].cumsum(dtype=np.int32).max(initial=0) > MOST_NESTING)


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
