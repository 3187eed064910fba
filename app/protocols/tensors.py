"""The tensors of the Open Inference Protocol, as JSON data and as bytes."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import orjson

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.columns import Input

_NUMERIC = {
    "BOOL": "?",
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
}
_LENGTH = struct.Struct("<I")


def _invalid(name: str, reason: str) -> InputError:
    return InputError("invalid_request", f"The tensor {quote(name)} {reason}.")


def datatype_of(spec: Input) -> str:
    return {"number": "FP64", "boolean": "BOOL"}.get(spec.type, "BYTES")


def decode(name: str, datatype: str, shape: list[int], data: list[Any] | memoryview) -> Array:
    """Numbers where every value is one, and otherwise objects. BYTES stay bytes if binary."""
    if datatype not in _NUMERIC and datatype not in ("BYTES", "BF16"):
        raise _invalid(name, f"has the unknown datatype {quote(datatype)}")
    try:
        if isinstance(data, list):
            values = _from_json(data, datatype)
        elif datatype == "BYTES":
            values = np.array(_split_bytes(data), object)
        elif datatype == "BF16":
            # It is the upper half of an FP32.
            values = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = np.frombuffer(data, _NUMERIC[datatype])
    except ValueError, struct.error:
        raise _invalid(name, f"does not hold {datatype} values") from None
    if values.size != prod(shape):
        raise _invalid(name, f"has {values.size:,} values, which is not its shape {quote(shape)}")
    return values.reshape(shape)


def _from_json(data: list[Any], datatype: str) -> Array:
    if datatype.startswith("FP"):
        try:
            return np.array(data, float)
        except ValueError, TypeError, OverflowError:
            pass
    return np.array(data, object)


def _split_bytes(data: memoryview) -> list[bytes]:
    pieces, start = [], 0
    while start < len(data):
        end = start + _LENGTH.size + _LENGTH.unpack_from(data, start)[0]
        if end > len(data):
            raise ValueError
        pieces.append(bytes(data[start + _LENGTH.size : end]))
        start = end
    return pieces


def encode(name: str, values: Array | Sequence[Any], binary: bool) -> tuple[dict[str, Any], bytes]:
    """A tensor's description, with its data unless that follows as the bytes returned."""
    if isinstance(values, np.ndarray):
        array = values
    elif (kinds := set(map(type, values))) in ({bool}, {int}, {float}, {int, float}):
        array = np.array(values)
    else:
        # A row's list of labels, or its explanation, is one JSON text.
        texts = values if kinds <= {str} else [orjson.dumps(x).decode() for x in values]
        array = np.array(texts, object)
    datatype = {"b": "BOOL", "i": "INT64", "f": "FP64"}.get(array.dtype.kind, "BYTES")
    tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": array.shape}
    if not binary:
        return tensor | {"data": array.tolist() if datatype == "BYTES" else array.ravel()}, b""
    if datatype == "BYTES":
        data = b"".join(_LENGTH.pack(len(text)) + text for text in (str(x).encode() for x in array))
    else:
        data = array.astype(_NUMERIC[datatype], copy=False).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(data)}}, data
