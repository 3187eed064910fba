"""What a one-row caller feels while another client sends costly requests, or large uploads."""

import http.client
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context

import numpy as np
import polars as pl
import psutil

from benchmarks import rig
from tests.support.costly import costly_requests, train_models
from tests.support.harness import ADMIN_KEY, Client

CAP_BYTES, PERIOD_SECONDS, UPLOADS = 2 * 10**9, 0.005, 6
FELT = "p99, ms", "p99 from due, ms", "Longest, ms", "Failed"


def _call_steadily(port, model, pipe):
    """A request is timed from when it was sent, and from when it was due. By the second, a stall
    counts against all the requests that it delays."""
    connection, calls = http.client.HTTPConnection("127.0.0.1", port, timeout=30), []
    headers, due = {"Authorization": f"Bearer {ADMIN_KEY}"}, time.monotonic()
    pipe.send("started")
    while not pipe.poll():
        time.sleep(max((due := due + PERIOD_SECONDS) - time.monotonic(), 0))
        sent = time.monotonic()
        try:
            body = b'{"rows": [{"x": 1, "c": "a"}]}'
            connection.request("POST", f"/v1/models/{model}/predict", body, headers)
            with connection.getresponse() as answer:
                failed = not answer.read() or answer.status != 200
        except OSError, http.client.HTTPException:
            failed = True
            connection.close()
        calls.append((1000 * (time.monotonic() - sent), 1000 * (time.monotonic() - due), failed))
    pipe.send(np.array(calls))


@contextmanager
def one_row_caller(server, model):
    """Yields a list that then has the figures that `FELT` names."""
    context, figures = get_context("spawn"), []
    ours, theirs = context.Pipe()
    process = context.Process(target=_call_steadily, args=(server.port, model, theirs))
    process.start()
    ours.recv()
    started = time.monotonic()
    try:
        yield figures
    finally:
        # A quick refusal would otherwise leave too few requests for a percentile.
        time.sleep(max(started + 1 - time.monotonic(), 0))
        ours.send("stop")
        from_sent, from_due, failed = ours.recv().T
        process.join()
        figures += [
            *np.quantile([from_sent, from_due], 0.99, axis=1),
            from_due.max(),
            int(failed.sum()),
        ]


@contextmanager
def capped(server):
    """Kills any process that passes the cap. Yields a list with the largest one's peak in MB."""
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            for process in server.descendants():
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], (size := process.memory_info().rss) / 10**6)
                    if size > CAP_BYTES:
                        process.kill()

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def large_file():
    """40 MB of CSV: numbers, categories and dates."""
    random, rows = np.random.default_rng(0), 400_000
    columns = {f"n{i}": random.normal(size=rows).round(4) for i in range(10)}
    columns |= {f"c{i}": random.choice(["north", "south", "east"], rows) for i in range(3)}
    columns["day"] = np.datetime64("2020-01-01") + random.integers(0, 2000, rows)
    pl.DataFrame(columns).write_csv(file := io.BytesIO())
    return file.getvalue()


@contextmanager
def uploading(server, key, file):
    """Keeps six uploads in flight."""
    done = threading.Event()

    def upload():
        with Client(server.url, key) as client:
            while not done.is_set():
                client.upload(file)

    with ThreadPoolExecutor(UPLOADS) as pool:
        running = [pool.submit(upload) for _ in range(UPLOADS)]
        time.sleep(3)
        try:
            yield
        finally:
            done.set()
        for future in running:
            future.result()


def send_each(server, models, requests):
    table = [["Request", "Bytes", "Answer", "Seconds", "Peak, MB", *FELT]]
    for name, (request, body) in requests.items():
        with capped(server) as peak, one_row_caller(server, models["table"]) as felt:
            seconds, answer = rig.timed(lambda: request.send(server.client, models, body))  # noqa: B023
        assert answer.status_code in (413, 422), (name, answer.text)
        table.append([name, f"{len(body):,}", answer.status_code, seconds, peak[0], *felt])
    rig.show(*table)


def run(data, scratch):
    requests = {name: (x, x.body()) for name, x in costly_requests().items()}
    with rig.service(scratch) as server:
        api = server.client
        models, batch = train_models(api, "m"), [{"x": i, "c": "a"} for i in range(5_000)]

        def batch_ms():
            times = [rig.timed(lambda: api.predict("m", batch))[0] for _ in range(50)]
            return 1000 * np.median(times), 1000 * max(times)

        api.predict("m", batch)
        with one_row_caller(server, "m") as alone:
            time.sleep(5)
        table = [["", *FELT, "5,000 rows, ms", "Most, ms"]]
        table.append(["Alone", *alone, *batch_ms()])
        send_each(server, models, requests)
        with uploading(server, api.new_key("admin")["key"], large_file()):
            with capped(server), one_row_caller(server, "m") as beside:
                time.sleep(15)
            table.append(["Beside six 40 MB uploads", *beside, *batch_ms()])
            print("Beside six 40 MB uploads by another key:\n")
            send_each(server, models, requests)
        rig.show(*table)
        assert not server.errors(), server.errors()
