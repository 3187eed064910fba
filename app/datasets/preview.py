"""Show what an augmentation does to some rows of a dataset. It runs in a parser process."""

from typing import Annotated, Literal

from pydantic import Field

from app.access.principal import Principal
from app.isolation import parser
from models.augment.params import Augment
from models.errors import InputError
from models.shapes import Record, Strict
from models.tables.files import as_base64

_BACKGROUNDS_READ = 100


class PreviewRequest(Strict):
    augment: Augment
    """As `params.augment` of `conv`."""
    column: str | None = None
    """Of images or sounds, where the dataset has several."""
    rows: list[Annotated[int, Field(ge=1)]] = Field([1], min_length=1, max_length=10)
    """Counted from 1."""
    count: int = Field(6, ge=1, le=12)
    """The variants of each row."""
    seed: int = Field(0, ge=0, lt=2**31)


class RowPreview(Record):
    row: int
    original: str
    variants: list[str]


class Preview(Record):
    media_type: Literal["image/png", "audio/flac"]
    """Of the files, which are in base64."""
    rows: list[RowPreview]


def make_preview(dataset_id: str, principal: Principal, request: PreviewRequest) -> Preview:
    import numpy as np

    from app.datasets.tables import StoredTable
    from models.augment.preview import preview_image, preview_sound

    stored, augment = StoredTable(parser.database(), dataset_id, principal), request.augment
    column = stored.profile.file_column(["image", "audio"], request.column, "`column`")
    augment.check_for(column.type, "augment")
    backgrounds: list[bytes] = []
    if augment.background:
        noises = StoredTable(parser.database(), augment.background, principal)
        name = noises.profile.file_column(["audio"]).name
        backgrounds = noises.files(name, 0, _BACKGROUNDS_READ)
    random, shown = np.random.default_rng(request.seed), []
    for row in request.rows:
        cells = stored.files(column.name, row - 1, row)
        if not cells:
            raise InputError("invalid_request", f"The dataset has no file in row {row}.")
        if column.type == "image":
            files = preview_image(cells[0], augment, request.count, random)
        else:
            files = preview_sound(cells[0], augment, request.count, random, backgrounds)
        original, *variants = map(as_base64, files)
        shown.append(RowPreview(row=row, original=original, variants=variants))
    return Preview(media_type="image/png" if column.type == "image" else "audio/flac", rows=shown)
