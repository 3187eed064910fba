"""What the client raises."""

from contextlib import suppress
from typing import Any

import httpx


class FitserveError(Exception):
    """`code` is stable, for programs. `detail` names the cause and the remedy, for people."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail

    def __str__(self) -> str:
        return self.detail


class Unreachable(FitserveError):
    """No answer came. Unless `code` is `not_connected`, the request may have had its effect."""


class JobFailed(FitserveError):
    #: The job as it ended.
    job: Any = None


class JobCancelled(JobFailed):
    pass


class ApiError(FitserveError):
    """The service answered with an error."""

    status = 0
    #: The seconds until the request can succeed, where the service said so.
    retry_after: float | None = None


class Unauthorized(ApiError):
    """The key is missing, unknown or ended."""


class Forbidden(ApiError):
    """The key's role, models or quota do not allow it."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The request does not fit the present state, such as a move that would break callers."""


class TooLarge(ApiError):
    pass


class InvalidRequest(ApiError):
    """The data or a field cannot be used as it is."""


class RateLimited(ApiError):
    pass


class ServerError(ApiError):
    pass


_BY_STATUS: dict[int, type[ApiError]] = {
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: InvalidRequest,
    429: RateLimited,
}


def error_of(response: httpx.Response) -> ApiError:
    status = response.status_code
    kind = ServerError if status >= 500 else _BY_STATUS.get(status, ApiError)
    if "problem+json" in response.headers.get("content-type", ""):
        problem = response.json()
        error = kind(problem["code"], problem["detail"])
    else:
        # A proxy answered, or something else than fitserve.
        origin = response.url.netloc.decode()
        error = kind("unexpected_answer", f"{origin} answered {status} {response.reason_phrase}.")
    error.status = status
    with suppress(KeyError, ValueError):
        error.retry_after = float(response.headers["retry-after"])
    return error
