"""What a schedule remembers of each upload."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

#: The user accepts an upload beside the history, or in its place.
UploadState = Literal["new", "taken", "held_back", "accepted", "replacing"]


@dataclass
class Upload:
    #: A dataset's. Ids sort by time.
    id: str
    #: The field of the train request that it is for.
    table: str = "dataset"
    state: UploadState = "new"
    rows: int = 0
    added: int = 0
    replaced: int = 0
    removed: int = 0
    #: Of the finding, where it was held back.
    cause: str | None = None
    detail: str | None = None
    #: Digests of the `columns` of its unsound rows, by which later exports are rid of them.
    digests: bytes | None = None
    columns: list[str] | None = None
    #: Set where it is a reading of the prediction log: the column that names the rows.
    log_key: str | None = None

    @classmethod
    def of(cls, stored: Mapping[Any, Any]) -> Upload:
        return cls(**{x.name: stored[x.name] for x in fields(cls)})

    @property
    def is_waiting(self) -> bool:
        return self.state not in ("taken", "held_back")

    @property
    def label(self) -> str:
        return f"The {'batch of outcomes' if self.log_key else 'upload'} {self.id}"
