"""JSON in, with errors in the user's terms, and JSON out."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
import orjson

from models.errors import InputError


def decode_json(body: bytes | memoryview, shape: Any = Any) -> Any:
    text = memoryview(body)
    try:
        return msgspec.json.decode(text[3:] if bytes(text[:3]) == BOM_UTF8 else text, type=shape)
    except RecursionError:
        raise InputError("invalid_json", "The JSON is nested too deeply.") from None
    except msgspec.ValidationError as error:
        raise InputError("invalid_request", f"The JSON does not fit: {error}.") from None
    except ValueError as error:
        raise InputError(
            "invalid_json", f"This is not JSON: {error}. Write a missing value as null, not NaN."
        ) from None


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
