"""The file in a `multipart/form-data` body."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError

from app.errors import Invalid

_ONE_FIELD = "A form holds one field, the file `file`. Options go in the URL."


@contextmanager
def open_form_file(path: Path, content_type: str) -> Iterator[IO[bytes]]:
    """The file takes the place of the form on disk."""
    files: list[Any] = []

    def refuse(_: object) -> None:
        raise Invalid("invalid_request", _ONE_FIELD)

    def take(file: Any) -> None:
        stack.callback(file.close)
        if files or file.field_name != b"file":
            refuse(file)
        files.append(file)

    config: Any = {"UPLOAD_DIR": str(path.parent), "MAX_MEMORY_FILE_SIZE": 0}
    with ExitStack() as stack:
        try:
            parser = create_form_parser(
                {"Content-Type": content_type.encode("latin-1")}, refuse, take, config
            )
            with path.open("rb") as form:
                while block := form.read(2**20):
                    parser.write(block)
        except (FormParserError, ValueError) as error:
            raise Invalid("unreadable_body", f"The form is damaged: {error}") from None
        if not files:
            raise Invalid("invalid_request", _ONE_FIELD)
        path.unlink()
        if files[0].in_memory:
            files[0].flush_to_disk()
        yield files[0].file_object
