"""Cells that are files, which JSON and CSV carry as base64."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass

_DATA_URL = re.compile(r"^\s*data:[\w.+-]+/[\w.+-]+(?:;[\w.+=\"-]+)*?;base64,")
_HEAD_LETTERS = 200


@dataclass
class Limits:
    pixels: int = 64_000_000
    seconds: float = 600

    def set(self, pixels: int, seconds: float) -> None:
        self.pixels, self.seconds = pixels, seconds


#: One for the process, as Pillow's own limit is. The service sets it at the start.
LIMITS = Limits()


class PastLimitError(ValueError):
    """No upload skips such a file, as nothing is wrong with it but its size."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def as_base64(cell: bytes) -> str:
    return base64.b64encode(cell).decode()


def file_bytes(value: object, noun: str) -> bytes:
    """`noun` says what the file should be, as in "an image"."""
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{noun} is needed. Send its file as a base64 string.")
    text = "".join(_DATA_URL.sub("", value, count=1).split())
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))
    except ValueError:
        raise ValueError(f"this is not base64. Send {noun}'s file as a base64 string.") from None


def first_bytes(text: str) -> bytes:
    """Of the file that a text holds in base64. Empty for any other text, or a very short one."""
    head = "".join(_DATA_URL.sub("", text[: 2 * _HEAD_LETTERS], count=1).splitlines())
    if re.fullmatch(rf"[\w+/-]{{{_HEAD_LETTERS}}}", head := head[:_HEAD_LETTERS], re.ASCII):
        with suppress(ValueError):
            return file_bytes(head, "")
    return b""
