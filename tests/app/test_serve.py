"""Starting and stopping."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import drill
from tests.support.harness import ADMIN_KEY, Server, eventually
from tests.support.planted import ENDLESS, line_rows


def test_sigterm_drains(tmp_path, connect):
    with Server(tmp_path, drain_seconds=2) as server, ThreadPoolExecutor(1) as pool:
        api = server.client
        drill.train_slopes(api, "m", 1)
        waiting = pool.submit(
            connect(server.url, ADMIN_KEY).submit,
            "linear",
            "m",
            600,
            rows=line_rows(),
            target="y",
            params=ENDLESS,
        )
        eventually(server.fits)
        server.process.terminate()
        eventually(lambda: api.get("/readyz").status_code == 503)
        assert api.predict("m", [{"x": 1}])["version"] == 1
        assert waiting.result(10).status_code == 202
        assert server.process.wait(20) == 0
        with pytest.raises(httpx.ConnectError):
            api.get("/healthz")


SIGNALLED_IN_A_FORK = """
import functools, os, signal, socket, time
from app.respawn import keep_running

os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
keep_running([functools.partial(time.sleep, 25)], socket.socket(), stop_timeout=25)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_signal_that_comes_while_a_process_starts_still_stops_the_service():
    subprocess.run([sys.executable, "-c", SIGNALLED_IN_A_FORK], check=True, timeout=20)
