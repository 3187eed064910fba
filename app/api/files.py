"""What the routes that take or return a file share."""

from fastapi import Request

#: A file's schema in OpenAPI.
BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}
FILE_CONTENT = {
    "application/octet-stream": {"schema": BINARY},
    "multipart/form-data": {"schema": _FORM},
}


def form_type_of(request: Request) -> str | None:
    content_type = request.headers.get("content-type", "")
    return content_type if content_type.lower().startswith("multipart/form-data") else None


def attachment_headers(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
