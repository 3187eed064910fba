"""Errors, retries, defaults and waiting, against a real service behind a faulty link."""

import asyncio
import os
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from fitserve import (
    AsyncClient,
    Client,
    Forbidden,
    InvalidRequest,
    JobCancelled,
    JobFailed,
    NotFound,
    RateLimited,
    ServerError,
    Unauthorized,
    Unreachable,
)
from fitserve.transport import BlockingTransport
from tests.support.harness import ADMIN_KEY, PENGUINS, free_port, fresh
from tests.support.planted import ENDLESS, line_rows

LINE = {"target": "y", "family": "linear"}


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def sleep(_, seconds):
        taken.append(seconds)

    monkeypatch.setattr(BlockingTransport, "sleep", sleep)
    return taken


class LosesAnswers(httpx.HTTPTransport):
    """The first answers to each request that `is_lost` picks never arrive."""

    def __init__(self, is_lost, times=1):
        super().__init__()
        self.is_lost, self.times, self.sent = is_lost, times, Counter()

    def handle_request(self, request):
        response = super().handle_request(request)
        self.sent[route := f"{request.method} {request.url.path}"] += 1
        if self.is_lost(route) and self.sent[route] <= self.times:
            response.close()
            raise httpx.ReadError("lost")
        return response


def test_only_what_is_safe_is_sent_again(url, fitserve, pauses):
    model, link = fresh(), LosesAnswers(lambda _: True)
    dataset = fitserve.upload(line_rows())
    with Client(url, ADMIN_KEY, transport=link) as client:
        client.train(model, dataset, **LINE)
        assert link.sent[f"POST /v1/linear/{model}/train"] == 2
        assert len(fitserve.jobs(model=model)) == 1
        assert len(client.predict(model, [{"x": 1}])) == 1

        for number in (2, 3):
            fitserve.train(model, dataset, **LINE, seed=number, promote=True)
        for unsafe in (lambda: client.rollback(model), lambda: client.upload(PENGUINS, model)):
            with pytest.raises(Unreachable) as raised:
                unsafe()
            assert raised.value.code == "no_answer"
    assert fitserve.model(model).aliases == {"live": 2}
    assert len(fitserve.datasets(name=model)) == 1


def test_a_failure_without_a_message_is_named_by_its_type():
    def time_out(_):
        raise httpx.ReadTimeout("")

    link = httpx.MockTransport(time_out)
    with (
        Client("http://127.0.0.1", "key", retries=0, transport=link) as client,
        pytest.raises(Unreachable, match=r"\(ReadTimeout\)"),
    ):
        client.models()


def test_a_wait_outlasts_an_outage(url, fitserve, pauses):
    job = fitserve.start_training(fresh(), line_rows(), **LINE)
    with Client(url, ADMIN_KEY, transport=LosesAnswers(lambda _: True, times=10)) as client:
        assert client.wait(job).version == 1


def test_a_refusal_by_rate_is_tried_again_when_the_service_says(url, fitserve, pauses):
    with Client(url, fitserve.create_key("train", requests_per_minute=1).key, retries=2) as client:
        client.session()
        with pytest.raises(RateLimited) as raised:
            client.upload(PENGUINS)
    assert pauses == pytest.approx([raised.value.retry_after] * 2, abs=3)


def test_errors_have_types_and_codes(url, fitserve, pauses):
    with pytest.raises(NotFound) as raised:
        fitserve.version(model := fresh())
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.status, model in str(copy)) == ("model_not_found", 404, True)
    with pytest.raises(InvalidRequest, match="Did you mean 'species'"):
        fitserve.train(model, [{"species": "a", "x": 1}] * 9, target="specie")
    assert fitserve.datasets(name=model) == []
    with pytest.raises(JobFailed) as failed:
        fitserve.train(model, line_rows(), **LINE, params=ENDLESS, timeout_seconds=0.01)
    assert failed.value.job.state == "failed"

    proxy = httpx.MockTransport(lambda _: httpx.Response(502, html="<h1>Bad Gateway</h1>"))
    for kind, arguments, options in (
        (Unauthorized, (url, "wrong"), {}),
        (Forbidden, (url, fitserve.create_key("predict").key), {}),
        (Unreachable, (f"http://127.0.0.1:{free_port()}", "key"), {}),
        (ServerError, (url, "key"), {"transport": proxy}),
    ):
        with Client(*arguments, **options) as client, pytest.raises(kind):
            client.models()


def test_this_machines_key_goes_to_no_other(monkeypatch, tmp_path, url):
    (tmp_path / "admin.key").write_text(f"{ADMIN_KEY}\n")
    for name, value in {"DATA_DIR": str(tmp_path), "URL": url, "KEY": "", "ADMIN_KEY": ""}.items():
        monkeypatch.setenv(f"FITSERVE_{name}", value)
    with Client() as client:
        assert client.session().role == "admin"
    with pytest.raises(Unauthorized, match="FITSERVE_KEY"):
        Client("http://elsewhere.invalid")


def test_progress_shows_and_an_interrupt_cancels(url, fitserve, capsys):
    def interrupt(stage, share):
        if share > 0 and stage:
            raise KeyboardInterrupt

    model = fresh()
    with Client(url, ADMIN_KEY, progress=interrupt) as client, pytest.raises(KeyboardInterrupt):
        client.train(model, line_rows(), **LINE, params=ENDLESS)
    with pytest.raises(JobCancelled):
        fitserve.wait(fitserve.jobs(model=model)[0])

    job = fitserve.start_training(model, line_rows(), **LINE, params=ENDLESS, timeout_seconds=1)
    with Client(url, ADMIN_KEY, progress=True) as client, pytest.raises(JobFailed):
        client.wait(job)
    printed = capsys.readouterr()
    assert (printed.out, "%" in printed.err, printed.err[-1]) == ("", True, "\r")


def test_the_async_client_lets_others_run_and_cancels(url, fitserve, tmp_path):
    async def main():
        async with AsyncClient(url, ADMIN_KEY) as client:
            endless = asyncio.create_task(
                client.train(stopped, line_rows(), **LINE, params=ENDLESS)
            )
            version = await client.train(model, PENGUINS, target="species", family="tree")
            answers = await asyncio.gather(*(client.predict(model, [x]) for x in rows))
            await client.export_version(model, tmp_path / "export")
            endless.cancel()
            await asyncio.wait([endless])
            # The blocking client works inside an event loop too, as a notebook has one.
            assert [x for (x,) in answers] == fitserve.predict(model, rows)
            return version

    model, stopped, rows = fresh(), fresh(), fitserve.rows(fitserve.upload(PENGUINS), 3)
    assert asyncio.run(main()).metrics["test"]["accuracy"] > 0.9
    assert fitserve.jobs(model=stopped)[0].state == "cancelled"
    assert [x.name for x in tmp_path.iterdir()] == ["export"]


def test_a_download_replaces_neither_a_pipe_nor_a_link(fitserve, tmp_path):
    fitserve.train(model := fresh(), line_rows(), **LINE)
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(file := tmp_path / "file")
    with ThreadPoolExecutor(1) as reader:
        piped = reader.submit(pipe.read_text)
        for path in (pipe, link):
            fitserve.score(model, [{"x": 1}], path)
    assert (pipe.is_fifo(), link.is_symlink()) == (True, True)
    assert piped.result() == file.read_text() != ""


def test_both_clients_have_the_same_methods():
    blocking, awaited = ({x for x in dir(kind) if x[0] != "_"} for kind in (Client, AsyncClient))
    assert blocking == awaited


def test_a_report_keeps_users_text_as_text(fitserve):
    markup = "<img src=x onerror=alert(1)>"
    rows = [{markup: x["x"], "y": x["y"]} for x in line_rows()]
    html = fitserve.train(fresh(), rows, **LINE)._repr_html_()
    assert ("<img" in html, "&lt;img" in html, "rmse" in html) == (False, True, True)
