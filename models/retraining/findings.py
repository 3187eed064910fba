"""What is wrong with an upload, and how a change of that kind can turn out to be real."""

from dataclasses import dataclass
from typing import Literal

Fault = Literal[
    "unusable", "no_target", "shuffled", "shrunken", "duplicated", "blank", "constant",
    "rescaled", "flipped", "swapped", "respelled", "unexpected",
]  # fmt: skip
#: Nothing can be learned from such rows, so repeated uploads never confirm them.
NEVER_ACCEPTED: set[Fault] = {"unusable", "no_target", "shuffled"}
#: Once such a change is confirmed, the earlier rows contradict the new ones and are retired.
RETIRES_HISTORY: set[Fault] = {"rescaled", "flipped", "swapped", "respelled"}
#: Fewer rows show only the glaring faults.
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Finding:
    fault: Fault
    detail: str
    column: str | None = None
    #: Whether it is about the old rows that the upload changes, and its new ones are sound.
    is_of_corrections: bool = False

    @property
    def cause(self) -> str:
        """Equal for uploads that show the same change."""
        return f"{self.fault}/{self.column or ''}"

    @property
    def is_about_rows(self) -> bool:
        """False where each row is sound, and may come again in a good upload."""
        return self.fault not in ("shrunken", "duplicated")
