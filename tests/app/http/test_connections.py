"""A connection between requests. `isolation/test_waits.py` has those that stall within one."""

import asyncio
import time

import uvicorn
from uvicorn.server import ServerState

from app.http.connections import Connection


async def answer_nothing(scope, receive, send):
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


def test_an_idle_connection_ends_after_the_keep_alive_time_since_its_last_request():
    async def run():
        config = uvicorn.Config(answer_nothing, timeout_keep_alive=75, log_config=None, ws="none")
        state, loop = ServerState(), asyncio.get_running_loop()
        server = await loop.create_server(lambda: Connection(config, state, {}), "127.0.0.1", 0)
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        started, closed = time.monotonic(), []
        for asks, seconds in [(True, 0), (False, 70), (True, 71), (False, 140), (False, 150)]:
            if asks:
                writer.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
                await reader.readuntil(b"\r\n\r\n")
            (connection,) = state.connections
            connection.drop_if_stalled(started + seconds, 30)
            closed.append(connection.transport.is_closing())
        writer.close()
        await writer.wait_closed()
        server.close()
        return closed

    assert asyncio.run(run()) == [False, False, False, False, True]
