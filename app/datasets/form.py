"""The file in a `multipart/form-data` body."""

from pathlib import Path
from typing import IO, Any

from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError

from app.errors import Invalid

_ONE_FIELD = "A form holds one field, the file `file`. Options go in the URL."


def open_upload(path: Path, form_type: str | None) -> IO[bytes]:
    """Open the uploaded file: the body at `path`, or the file inside it if the body is a form."""
    return open_form_file(path, form_type) if form_type else path.open("rb")


def open_form_file(path: Path, content_type: str) -> IO[bytes]:
    """The file takes the place of the form on disk."""

    def refuse(_: object = None) -> None:
        raise Invalid("invalid_request", _ONE_FIELD)

    def take(file: Any) -> None:
        if files or file.field_name != b"file":
            refuse()
        files.append(file)

    files: list[Any] = []
    # The folder is removed with all that it holds.
    config = {"UPLOAD_DIR": str(path.parent), "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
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
        refuse()
    path.unlink()
    if files[0].in_memory:
        files[0].flush_to_disk()
    file: IO[bytes] = files[0].file_object
    return file
