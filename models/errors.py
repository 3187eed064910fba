"""What the learning code raises. Each detail is a sentence for the user."""

from collections.abc import Iterable
from itertools import islice


class CodedError(Exception):
    """A failure with a stable code and a detail that names the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """So that it can come back from a cluster's worker."""
        return InputError if isinstance(self, CellError) else type(self), (self.code, self.detail)


class ModelError(CodedError):
    """Training or prediction cannot go on."""


class InputError(ModelError):
    """The data or the request cannot be used as it is."""


class CellError(InputError):
    """One cell cannot be read. Callers that know the file's lines can reword its place."""

    def __init__(self, column: str, row: int, reason: str) -> None:
        super().__init__("invalid_value", f"Row {row + 1}, column {quote(column)}: {reason}")
        self.column = column
        self.row = row
        self.reason = reason

    def at(self, place: str, remedy: str = "") -> InputError:
        return InputError(self.code, f"{place}, column {quote(self.column)}: {self.reason}{remedy}")


class LimitError(InputError):
    """The input is past a stated limit."""


class ArtifactError(ModelError):
    """Stored weights cannot be opened."""


def quote(value: object) -> str:
    """A user's value, cut short enough for a message."""
    text = str(value)
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"


def option(name: str, value: object) -> str:
    """An upload option with its value, as a remedy names it."""
    return f"`{name}={value}`"


def quote_all(values: Iterable[object], most: int = 8) -> str:
    first = list(islice(values, most + 1))
    return ", ".join(map(quote, first[:most])) + (" and more" if len(first) > most else "")
