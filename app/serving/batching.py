"""Join the small requests that arrive together into one model call, without waiting for more."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from models.features.rows import Rows
from models.tasks.base import SHARED_FIELDS

#: A larger request already spreads the cost of a call over its own rows.
MOST_ROWS_TO_JOIN = 16


@dataclass(slots=True)
class _Batch:
    parts: list[Rows] = field(default_factory=list)
    rows: int = 0
    size: int = 0
    answer: dict[str, Any] | None = None


class Batcher:
    def __init__(self) -> None:
        self._open: dict[object, _Batch] = {}

    async def predict(
        self, key: object, rows: Rows, size: int, call: Callable[[Rows, int], dict[str, Any] | None]
    ) -> dict[str, Any] | None:
        """The answer for these rows, or None if they must be predicted alone.

        Requests join by `key`. One's `call` gets the rows and the size of all, and may decline.
        """
        if (batch := self._open.get(key)) is None:
            batch = self._open[key] = _Batch()
        start = batch.rows
        batch.parts.append(rows)
        batch.rows = stop = start + len(rows.values)
        batch.size += size
        # Meanwhile, the requests that the event loop has already received join too.
        await asyncio.sleep(0)
        if self._open.get(key) is batch:
            del self._open[key]
            if len(batch.parts) > 1:
                batch.answer = call(Rows.joined(batch.parts), batch.size)
        if batch.answer is None:
            return None
        return {k: x if k in SHARED_FIELDS else x[start:stop] for k, x in batch.answer.items()}
