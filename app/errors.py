"""What the service raises, and the one place where any exception gets its HTTP status."""

import errno
import logging
import sqlite3

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from models.errors import ArtifactError, CodedError, LimitError, ModelError

logger = logging.getLogger("fitserve")
_SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class ServiceError(CodedError):
    status = 500

    def __init__(
        self, code: str, detail: str, *, retry_after: float | None = None, cause: str | None = None
    ) -> None:
        super().__init__(code, detail)
        #: The detail without its remedy, for a client that offers its own.
        self.cause = cause
        #: Seconds until the request can succeed, where that is known.
        self.retry_after = retry_after


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    status = 409


class TooLarge(ServiceError):
    status = 413


class UnknownEncoding(ServiceError):
    status = 415


class Invalid(ServiceError):
    status = 422


class TooMany(ServiceError):
    status = 429


class Unavailable(ServiceError):
    status = 503


class DiskFull(ServiceError):
    status = 507


class StartupError(Exception):
    """The service or a maintenance command cannot run. The message is for the operator."""


def to_service_error(error: BaseException) -> ServiceError:
    """Turn any exception into one for the caller. Logs database outages and unexpected errors."""
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, ModelError):
        kinds: dict[type, type[ServiceError]] = {LimitError: TooLarge, ArtifactError: ServiceError}
        return kinds.get(type(error), Invalid)(error.code, error.detail)
    if _is_full_disk(error):
        return DiskFull(
            "disk_full",
            "The disk is full, and nothing was stored. Delete datasets or versions, or free space.",
        )
    # The driver calls it an InternalError when Postgres ends an idle transaction's session.
    disconnected = isinstance(error, DBAPIError) and error.connection_invalidated
    if disconnected or isinstance(error, OperationalError | InterfaceError | PoolTimeoutError):
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        logger.warning("The database did not answer: %s", cause)
        return Unavailable("database_unavailable", "The database does not answer. Try again soon.")
    if isinstance(error, ImportError):
        return library_missing(f"A library cannot be imported: {str(error).partition('\n')[0]}.")
    if isinstance(error, MemoryError):
        return ServiceError("out_of_memory", "There is not enough memory. Use less data.")
    logger.error("Unexpected error", exc_info=error)
    return ServiceError("internal_error", f"Unexpected {type(error).__name__}. The log has more.")


def library_missing(cause: str, kind: type[ServiceError] = ServiceError) -> ServiceError:
    return kind("library_missing", f"{cause} Train with a full install, or the `full` image.")


def _is_full_disk(error: BaseException) -> bool:
    cause = error.orig if isinstance(error, DBAPIError) else error
    return (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlite_errorcode", None) in _SQLITE_FULL
        or getattr(cause, "sqlstate", None) == "53100"
    )
