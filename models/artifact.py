"""Weights as bytes: one safetensors file that holds arrays and a JSON manifest."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from models.arrays import Array, State
from models.errors import ArtifactError

#: Format 2 only adds keys, which their readers take as optional.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Artifact:
    """A version's weights."""

    #: What serving needs.
    state: State
    #: What only jobs need, such as fingerprints of the training rows.
    archive: State


def pack(state: State) -> bytes:
    arrays: dict[str, Array] = {}

    def extract_array(value: object) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(type(value))
        name = str(len(arrays))
        # safetensors writes an array's raw memory and ignores its strides.
        arrays[name] = np.ascontiguousarray(value)
        return {"$array": name}

    manifest = orjson.dumps({"format": FORMAT_VERSION, "state": state}, default=extract_array)
    return safetensors.numpy.save({**arrays, "manifest": np.frombuffer(manifest, np.uint8)})


def unpack(data: bytes) -> State:
    arrays = safetensors.numpy.load(data)

    def restore_array(entry: dict[str, Any]) -> Any:
        return arrays[entry["$array"]] if entry.keys() == {"$array"} else entry

    manifest = json.loads(arrays["manifest"].tobytes(), object_hook=restore_array)
    if manifest["format"] > FORMAT_VERSION:
        raise ArtifactError(
            "artifact_too_new",
            f"These weights have format {manifest['format']}, and this fitserve reads up to "
            f"{FORMAT_VERSION}. Upgrade fitserve.",
        )
    state: State = manifest["state"]
    return state
