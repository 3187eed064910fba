"""Errors as RFC 9457 problem documents."""

import math
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from app.errors import Invalid, to_service_error
from app.http.receiving import ENCODINGS
from app.operations.metrics import count_refusal
from models.catalog import FAMILIES
from models.errors import quote
from models.shapes import Record

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    415: {"Accept-Encoding": ENCODINGS},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the remedy, for people. Names of fields and options stand in backticks."""
    cause: str | None = Field(None, exclude_if=lambda x: x is None)
    """With `breaking_change`: the cause alone."""


#: The description of an error in OpenAPI.
PROBLEM = {
    "description": "A problem document.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
_FAMILIES = f"The model families are {', '.join(FAMILIES)}."


def _describe(error: Exception) -> tuple[Problem, Mapping[str, str] | None]:
    raised, cause = error, None
    if isinstance(error, ClientDisconnect):
        error = HTTPException(400, "The request was broken off.")
    if isinstance(error, RequestValidationError):
        error = invalid_request(error.errors())
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
        code = HTTPStatus(status).phrase.lower().replace(" ", "_")
        if status in (404, 405):
            detail = f"No route has this method and path. /docs lists them. {_FAMILIES}"
    else:
        known = to_service_error(error)
        status = known.status
        code = known.code
        detail, cause = known.detail, known.cause
        headers = _HEADERS.get(known.status)
        if known.retry_after is not None:
            headers = {"Retry-After": str(max(1, math.ceil(known.retry_after)))}
    count_refusal(code)
    # Its frames refer to it and to the request's body, which would stay until a full collection.
    raised.__traceback__ = None
    # A detail may quote half of a surrogate pair from the request.
    detail = detail.encode(errors="replace").decode()
    title = HTTPStatus(status).phrase
    return Problem(title=title, status=status, code=code, detail=detail, cause=cause), headers


def problem_response(error: Exception) -> Response:
    problem, headers = _describe(error)
    return Response(orjson.dumps(problem.model_dump()), problem.status, headers, MEDIA_TYPE)


def reshaped(
    shape: Callable[[Problem], object], statuses: Mapping[int, int] | None = None
) -> Callable[[Exception], Response]:
    """Errors in another protocol's shape."""

    def respond(error: Exception) -> Response:
        problem, headers = _describe(error)
        status = (statuses or {}).get(problem.status, problem.status)
        return Response(orjson.dumps(shape(problem)), status, headers, "application/json")

    return respond


async def handle(_: Request, error: Exception) -> Response:
    return problem_response(error)


def _unknown_field(steps: list[str]) -> str:
    """One that only some families have is named with those."""
    *within, name = steps
    shapes = {x.name: x.params if within == ["params"] else x.request for x in FAMILIES.values()}
    able = [family for family, shape in shapes.items() if name in shape.model_fields]
    if within in ([], ["params"]) and 0 < len(able) < len(shapes):
        return f"there is no such field here; it is for training {', '.join(able)}"
    return "there is no such field; /docs lists them"


def invalid_request(faults: Sequence[Any]) -> Invalid:
    sentences = []
    for fault in faults[:5]:
        steps = [str(step) for step in fault["loc"] if step not in ("body", "query", "path")]
        # Pydantic names the member of a union that it tried, which is no part of the request.
        place = ".".join(x for x in steps if "[" not in x and "constrained-" not in x) or "body"
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = _unknown_field(steps)
        elif isinstance(fault.get("input"), str | int | float):
            reason += f", not {quote(fault['input'])}"
        sentences.append(f"`{place}`: {reason}.")
    return Invalid("invalid_request", " ".join(sentences))
