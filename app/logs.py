"""Logging for every process: one JSON object per line, or plain lines on a terminal."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

#: What the current request or job adds to each of its log lines.
context: ContextVar[dict[str, str] | None] = ContextVar("context", default=None)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = (context.get() or {}) | getattr(record, "fields", {})
    if record.exc_info and (error := record.exc_info[1]) is not None:
        # An exception's own message often quotes the value that it choked on.
        stack = "".join(traceback.format_tb(error.__traceback__))
        fields |= {"exception": type(error).__name__, "stack": stack}
    return dict(fields)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            "pid": record.process,
        }
        return orjson.dumps(line | _fields(record)).decode()


class _PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = " ".join(f"{name}={value}" for name, value in _fields(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.getMessage()} {fields}".rstrip()


def set_up_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines() if sys.stderr.isatty() else _JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("fitserve").setLevel(logging.INFO)
    logging.getLogger("dbos").setLevel(logging.ERROR)
