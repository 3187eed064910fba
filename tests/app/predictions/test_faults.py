"""What the prediction log keeps through a stop, a kill, a locked database and a restore."""

import sqlite3
from contextlib import closing

import orjson

from app.db.database import Database
from app.predictions import performance, shapes
from app.settings import Settings
from tests.conftest import POSTGRES_URL, new_database
from tests.support.harness import Process, Server, eventually
from tests.support.orders import Orders, order_rows


def test_nothing_acknowledged_is_lost_and_what_is_dropped_is_counted(tmp_path):
    limits = {"log_buffer_size": 300_000, "database_timeout_seconds": 1}
    with Server(tmp_path, **limits) as server:
        orders, rows = Orders(server.client), order_rows(100, 1)
        orders.predict(rows)
        server.restart()
        orders.tell(rows)
        server.kill()
        server.start()
        assert orders.once_measured(100)["predictions"] == 100

        data = server.settings["data_dir"]
        with closing(sqlite3.connect(data / "fitserve.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            for seed in range(2, 42):
                assert len(orders.predict(order_rows(100, seed))["predictions"]) == 100
            eventually(lambda: "database did not answer" in server.log.read_text())
        counts = eventually(lambda: (x := orders.performance()["log"])["dropped_rows"] and x)
        assert counts["rows"] > 500
        assert counts["rows"] + counts["dropped_rows"] == 4_100
        assert (
            f'reason="buffer_full"}} {counts["dropped_rows"]}' in server.client.get("/metrics").text
        )

        assert Process(tmp_path, None, "backup", "saved").launch().process.wait() == 0
        before = orders.performance()
    with new_database("postgres" if POSTGRES_URL else "sqlite") as url:
        restoring = Process(tmp_path / "new", url, "restore", tmp_path / "saved")
        assert restoring.launch().process.wait() == 0
        elsewhere = Settings(data_dir=restoring.settings["data_dir"], database_url=url)
        after = performance.report(
            database := Database(elsewhere), orders.model, shapes.PerformanceQuery()
        )
        database.engine.dispose()
    assert orjson.loads(after)["versions"] == before["versions"]
