"""Images, as the bytes of their files. `conv` reads them itself, and other families as vectors."""

from models.column_types.base import ColumnType
from models.tables import images
from models.tables.files import as_base64

TYPE = ColumnType(
    bytes,
    read=lambda value, _: images.ImageReader()(value),
    encoder=None,
    recognizes=lambda values: images.looks_like_image(next(iter(values))),
    to_json=as_base64,
    request_reader=lambda: images.ImageReader(images.PIXELS_PER_REQUEST),
)
