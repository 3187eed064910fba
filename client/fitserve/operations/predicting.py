"""Predictions for a table of any length."""

from functools import partial
from typing import Any
from uuid import uuid4

import msgspec

from fitserve.answers import columns_of, extend
from fitserve.connection import Connection, warn
from fitserve.errors import InvalidRequest, TooLarge
from fitserve.operations.models import VersionName
from fitserve.tables import Body, Columns, Rows, rows_of

#: The service's default limit. A lower one is found by halving.
_MOST_ROWS = 10_000
_FEW_ROWS = 150
#: Keeps a request of images or long texts to a few seconds.
_MOST_BYTES = 8 * 2**20


class Predicting(Connection):
    async def predict[Table](
        self,
        model: str,
        data: Table,
        *,
        version: VersionName | None = None,
        threshold: float | None = None,
        interval: float | None = None,
        explain: bool | None = None,
        routing_key: str | None = None,
    ) -> Table:
        """A table of the same kind, length and index, with `prediction` and what goes with it.

        One version answers all rows. With a canary, calls with one `routing_key` get the same.
        """
        rows, warnings = rows_of(data), dict[str, None]()
        columns: Columns = {}
        query = {"threshold": threshold, "interval": interval, "explain": explain}
        send = partial(self._predict_part, model, query, routing_key or uuid4().hex)
        start, step, first_version = 0, min(len(rows), _MOST_ROWS), None
        while start < len(rows):
            body = await self._body(rows, start, start + step)
            if len(body.content) > _MOST_BYTES and step > 1:
                step = max(1, int(0.8 * step * _MOST_BYTES / len(body.content)))
                continue
            try:
                answer = await send(body, version)
            except TooLarge:
                if step == 1:
                    raise
                step //= 2
                continue
            except InvalidRequest as error:
                if start:
                    error.detail += f" Add {start:,} to the row's number, as it was sent in parts."
                raise
            if answer["version"] != (first_version := first_version or answer["version"]):
                # The alias has moved since the first part.
                version = first_version
                continue
            extend(columns, columns_of(answer))
            warnings |= dict.fromkeys(answer["warnings"])
            start += step
        warn(warnings)
        table: Table = rows.from_columns(columns or {"prediction": []})
        return table

    async def _body(self, rows: Rows, start: int, end: int) -> Body:
        # For a few rows, Arrow and a thread would cost more than they save.
        if end - start <= _FEW_ROWS:
            return rows.json_body(start, end)
        return await self._transport.compute(partial(rows.body, start, end))

    async def _predict_part(
        self,
        model: str,
        query: dict[str, Any],
        routing_key: str,
        body: Body,
        version: VersionName | None,
    ) -> Any:
        params = query | {"model": model, "version": version}
        headers = {"Content-Type": body.media_type, "X-Routing-Key": routing_key}
        route = "POST models/{model}/predict"
        response = await self._send(route, params, body.content, headers, is_safe=True)
        return msgspec.json.decode(response.content)
