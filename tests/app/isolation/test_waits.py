"""Nothing that a client or a parser holds is held for ever."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import orjson
import psutil
import pytest

from app import scratch
from tests.support.harness import ADMIN_KEY, Process, Server, eventually, ok, refused, to_csv
from tests.support.planted import line_rows

TABLE = to_csv(line_rows())
MOST_FILES = 240
LARGE_FILE = "GET /docs/static/swagger-ui-bundle.js"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Without a worker, so that a job waits for as long as the tests like."""
    limits = {"client_timeout_seconds": 1, "parse_timeout_seconds": 3, "max_queued_jobs": 3}
    server = Server(tmp_path_factory.mktemp("waits"), None, "--no-worker", **limits)
    server.command = ["sh", "-c", f'ulimit -n {MOST_FILES} && exec "$@"', "sh", *server.command]
    with server:
        yield server
    assert not server.errors()


def request(line, *headers, body=b""):
    head = [f"{line} HTTP/1.1", "Host: x", f"Authorization: Bearer {ADMIN_KEY}", *headers, "", ""]
    return "\r\n".join(head).encode() + body


def open_socket(server, sent=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(sent)
    return connection


def read_to_end(connection):
    received = b""
    with connection, suppress(ConnectionError):
        while piece := connection.recv(2**16):
            received += piece
    return received


def uploads_on_disk(server):
    return list((server.settings["data_dir"] / "scratch").glob("upload-*"))


def kill_all(processes):
    def holds_files(process):
        # It shows as a zombie while its other threads are still ending.
        with suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1

    for process in processes:
        process.kill()
    eventually(lambda: not any(map(holds_files, processes)))


def frozen_parser(server):
    """The one that takes the next small upload."""
    kill_all(server.parsers())
    server.client.upload(TABLE)
    (parser,) = server.parsers()
    parser.send_signal(signal.SIGSTOP)
    return parser


def test_a_client_that_stalls_is_dropped_and_one_that_waits_is_not(server):
    api = server.client
    job = ok(api.submit("linear", "m", rows=line_rows(), target="y"), 202)
    waiting = open_socket(
        server, request(f"GET /v1/jobs/{job['id']}?wait=2.5", "Connection: close")
    )
    idle = open_socket(server, request("GET /healthz"))
    assert idle.recv(2**16).startswith(b"HTTP/1.1 200")
    stalled = [
        b"",
        b"GET /healthz HTTP/1.1\r\nHo",
        request("POST /v1/datasets", "Content-Length: 9999", body=TABLE[:50]),
        request("POST /v1/keys", "Transfer-Encoding: chunked", body=b"5\r\n{"),
    ]
    assert list(map(read_to_end, [open_socket(server, sent) for sent in stalled])) == [b""] * 4
    eventually(lambda: not uploads_on_disk(server))
    assert b'"state":"queued"' in read_to_end(waiting)
    idle.sendall(request("GET /healthz", "Connection: close"))
    assert b"HTTP/1.1 200" in read_to_end(idle)


def test_a_client_that_takes_no_answer_is_dropped(server):
    (api,) = server.api_processes()
    with open_socket(server, request(LARGE_FILE) * 20) as connection:
        connection.recv(1)
        ours = connection.getsockname()
        eventually(lambda: all(x.raddr != ours for x in api.net_connections()))


def test_a_client_that_reads_slowly_gets_its_whole_answer(server):
    last = request("GET /healthz", "Connection: close")
    connection = open_socket(server, request(LARGE_FILE) * 20 + last)
    for _ in range(25):
        assert connection.recv(2**15)
        time.sleep(0.1)
    assert read_to_end(connection).endswith(b'{"status":"ok"}')


def test_jobs_that_are_waited_for_hold_up_no_large_body(server):
    body = orjson.dumps({"target": "y", "rows": line_rows()}) + b" " * 2**21
    head = "POST /v1/linear/m/train?wait=600", f"Content-Length: {len(body)}"
    job = ok(
        server.client.post("/v1/linear/m/train", content=body, headers={"Idempotency-Key": "k"}),
        202,
    )
    with ExitStack() as stack:
        for _ in range(max(4, os.process_cpu_count() // 2)):
            stack.enter_context(
                open_socket(server, request(*head, "Idempotency-Key: k", body=body))
            )
        answer = server.client.post(
            "/v1/linear/m/train", content=body, headers={"Idempotency-Key": "k"}, timeout=30
        )
    assert answer.json()["id"] == job["id"]
    ok(server.client.post(f"/v1/jobs/{job['id']}/cancel"))


def test_silent_sockets_make_room_for_requests(server):
    with ExitStack() as stack:
        for _ in range(2 * MOST_FILES):
            stack.enter_context(open_socket(server))
        for _ in range(3):
            assert httpx.get(f"{server.url}/healthz").status_code == 200


def test_a_faulty_head_gets_a_problem_document(server):
    refused(
        server.client.get("/healthz", params={"a": "b"}, headers={"a": "b" * 10**6}),
        431,
        "request_header_fields_too_large",
    )
    assert b'"status":414' in read_to_end(open_socket(server, request(f"GET /?{'a' * 70_000}")))
    assert b'"status":400' in read_to_end(open_socket(server, b"hello\r\n\r\n"))


def test_a_parser_that_hangs_or_dies_costs_one_upload(server):
    api, parser = server.client, frozen_parser(server)
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(api.try_upload, TABLE)
        eventually(lambda: uploads_on_disk(server))
        refused(stuck.result(), 413, "too_slow", "FITSERVE_PARSE_TIMEOUT_SECONDS")
        eventually(lambda: not parser.is_running())

        parser = frozen_parser(server)
        killed = pool.submit(api.try_upload, TABLE * 300)
        eventually(
            lambda: any(x.stat().st_size for y in uploads_on_disk(server) for x in y.iterdir())
        )
        parser.parent().kill()
        assert api.get("/healthz").is_success
        kill_all([parser])
        assert killed.result().status_code in (201, 413)
    assert api.upload(TABLE)["rows"] == len(line_rows())
    assert not uploads_on_disk(server)


def test_an_upload_outlives_the_fork_server_that_it_asked(server):
    api, parser = server.client, frozen_parser(server)
    (forkserver := parser.parent()).suspend()
    kill_all(server.parsers())
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(api.try_upload, TABLE)
        eventually(lambda: uploads_on_disk(server))
        time.sleep(0.2)
        forkserver.kill()
        ok(asked.result(), 201)


def test_work_stops_when_its_client_leaves(server):
    def logged(route):
        return server.log.read_text().count(f'"route":"{route}","status":400')

    job = ok(server.client.submit("linear", "m", rows=line_rows(), target="y"), 202)
    parser, before = frozen_parser(server), logged("POST /v1/datasets")
    with (
        open_socket(server, request(f"GET /v1/jobs/{job['id']}?wait=600")),
        open_socket(
            server, request("POST /v1/datasets", f"Content-Length: {len(TABLE)}", body=TABLE)
        ),
    ):
        eventually(lambda: uploads_on_disk(server))
    eventually(lambda: logged("GET /v1/jobs/{id}") and logged("POST /v1/datasets") > before)
    eventually(lambda: not parser.is_running() and not uploads_on_disk(server))


def test_parsers_and_files_go_with_their_api_process(server):
    server.client.upload(TABLE)
    (api,) = server.api_processes()
    family = api.children(recursive=True)
    with open_socket(server, request("POST /v1/datasets", "Content-Length: 9999")):
        eventually(lambda: uploads_on_disk(server))
        api.kill()
    eventually(lambda: not any(x.is_running() and x.status() != "zombie" for x in family))
    eventually(lambda: server.is_ready() and not uploads_on_disk(server))


def test_a_sweep_leaves_what_is_owned(tmp_path):
    (tmp_path / "file").touch()
    os.makedirs(tmp_path / "abandoned" / "inner")
    with scratch.owned_folder(tmp_path, "job-") as folder:
        scratch.sweep(tmp_path)
        assert list(tmp_path.iterdir()) == [folder]
    assert not list(tmp_path.iterdir())


def test_one_key_cannot_fill_or_hog_the_queue(server, connect):
    api = server.client
    for job in ok(api.get("/v1/jobs", params={"state": "queued"}))["items"]:
        ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
    request = {"rows": line_rows(), "target": "y"}
    backlog = [ok(api.submit("linear", "q", **request), 202) for _ in range(3)]
    refused(api.submit("linear", "q", **request), 429, "queue_full")
    other = connect(server.url, api.new_key("train")["key"])
    job = ok(other.submit("linear", "q", **request), 202)
    with Process(server.folder, None, "worker", worker_slots=1):
        versions = [api.job(x, wait=120)["version"] for x in (*backlog, job)]
    assert versions[3] < versions[2]
