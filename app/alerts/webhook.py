"""Send the outbox's messages to the operator's webhook, signed as Standard Webhooks.

The URL may hold credentials anywhere, and an HTTP client's errors may quote it or the answer. So
a failure is described by its kind alone.
"""

import asyncio
import time
from functools import cached_property
from ssl import SSLContext
from typing import Any, NamedTuple

import httpx
import sqlalchemy as sa
from pydantic import SecretStr
from standardwebhooks.webhooks import Webhook

from app.alerts import outbox
from app.db.database import Database
from app.db.schema import now
from app.errors import logger

_MARK_SECONDS = 60


class _Failure(NamedTuple):
    cause: str
    #: The least seconds until the next attempt, or None for no other.
    retry_after: float | None = 0


class Sender:
    def __init__(
        self, database: Database, url: SecretStr, secret: SecretStr, timeout: float = 15
    ) -> None:
        self._database, self._url, self._timeout = database, url, timeout
        self._signer = Webhook(secret.get_secret_value())
        self._next_mark = 0.0

    def send_due(self) -> None:
        """It stops at a failure, which spares a receiver that is in trouble."""
        if time.monotonic() >= self._next_mark:
            outbox.mark_on(self._database)
            self._next_mark = time.monotonic() + _MARK_SECONDS
        while message := outbox.claim(self._database, 2 * self._timeout):
            fields = {"webhook_id": _webhook_id(message), "attempt": message.attempts}
            if failure := asyncio.run(self._post(message)):
                again = outbox.failed(self._database, message, *failure)
                fields |= {"cause": failure.cause, "will_retry": again}
                logger.warning("webhook failed", extra={"fields": fields})
                return
            outbox.delivered(self._database, message)
            logger.info("webhook delivered", extra={"fields": fields})

    @cached_property
    def _tls(self) -> SSLContext:
        return httpx.create_ssl_context()

    async def _post(self, message: sa.Row[Any]) -> _Failure | None:
        name, sent_at, body = _webhook_id(message), now(), message.body.encode()
        headers = {
            "content-type": "application/json",
            "user-agent": "fitserve",
            "webhook-id": name,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": self._signer.sign(name, sent_at, body),
        }
        url = self._url.get_secret_value()
        try:
            # The client's own timeouts start anew with each byte. The answer's body is never read.
            async with (
                asyncio.timeout(self._timeout),
                httpx.AsyncClient(verify=self._tls, timeout=None, follow_redirects=False) as client,
                client.stream("POST", url, content=body, headers=headers) as answer,
            ):
                return _failure_of(answer)
        except TimeoutError:
            return _Failure(f"no answer within {self._timeout:g} s")
        except Exception as error:
            return _Failure(_kinds_of(error))


def _webhook_id(message: sa.Row[Any]) -> str:
    return f"msg_{message.id}"


def _failure_of(answer: httpx.Response) -> _Failure | None:
    if answer.is_success:
        return None
    cause = f"status {answer.status_code}"
    if answer.is_redirect:
        return _Failure(f"{cause}, a redirect, which is not followed")
    if answer.status_code == httpx.codes.GONE:
        return _Failure(cause, retry_after=None)
    asked = answer.headers.get("retry-after", "")
    return _Failure(cause, float(asked) if asked.isdecimal() else 0)


def _kinds_of(error: BaseException) -> str:
    """Such as `ConnectError (SSLCertVerificationError)`."""
    root = error
    while (cause := root.__cause__ or root.__context__) is not None:
        root = cause
    return f"{type(error).__name__} ({type(root).__name__})"
