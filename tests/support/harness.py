"""A real service in real processes, and a client for it."""

import csv
import io
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.preloaded import Preloaded

ADMIN_KEY = "an-admin-key-for-the-tests-only"
FITSERVE = str(Path(sys.executable).with_name("fitserve"))
ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / "app" / "console" / "node_modules"
PENGUINS = ROOT / "examples" / "penguins.csv"
#: For fits in a test's own process, whose idle threads would spin on the other tests' core.
#: A service does not inherit these, as it must choose its own.
THREAD_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
# The Hugging Face client's HTTP library overflows on a timeout of over 24 days.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 10**6))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fresh(prefix="m"):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def eventually(check, seconds=30.0):
    """Poll until `check` returns something true, and return that."""
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never came true"
        # A check takes processor time from the work that it waits for.
        time.sleep(min(0.02 + waited / 10, 0.15))
    return result


def to_csv(rows, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code, *mentions):
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    for mention in mentions:
        assert mention in problem["detail"], problem["detail"]


class Client(httpx.Client):
    def __init__(self, url, key=ADMIN_KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=900, verify=False)

    def try_upload(self, content, **options):
        body = to_csv(content) if isinstance(content, list) else content
        return self.post("/v1/datasets", params=options, content=body)

    def upload(self, content, **options):
        return ok(self.try_upload(content, **options), 201)

    def rows_of(self, dataset):
        rows, cursor = [], {}
        while True:
            page = ok(self.get(f"/v1/datasets/{dataset['id']}/rows", params=cursor))
            rows += page["items"]
            if page["next"] is None:
                return rows
            cursor = {"cursor": page["next"], "limit": 1000}

    def submit(self, family, model, wait=0, **body):
        return self.post(f"/v1/{family}/{model}/train", params={"wait": wait}, json=body)

    def train(self, family, model, **body):
        """Train, and return the new version."""
        job = ok(self.submit(family, model, wait=850, **body))
        assert job["state"] == "succeeded", job
        return ok(self.get(f"/v1/models/{model}/versions/{job['version']}"))

    def run(self, model, action, **body):
        """Run a job on a model, and return its result."""
        job = ok(self.post(f"/v1/models/{model}/{action}?wait=850", json=body))
        assert job["state"] == "succeeded", job
        return job["result"]

    def evaluate(self, model, **body):
        return self.run(model, "evaluate", **body)

    def try_predict(self, model, rows, **params):
        return self.post(f"/v1/models/{model}/predict", params=params, json={"rows": rows})

    def predict(self, model, rows, **params):
        return ok(self.try_predict(model, rows, **params))

    def job(self, job, wait=0):
        return ok(self.get(f"/v1/jobs/{job['id']}", params={"wait": wait}))

    def new_key(self, role, **fields):
        return ok(self.post("/v1/keys", json={"role": role, **fields}), 201)


def _volunteers(process):
    """A job's process offers itself to the out-of-memory killer, and a compiling one does not."""
    if sys.platform != "linux":
        return process.status() != psutil.STATUS_ZOMBIE
    with suppress(OSError):
        return Path(f"/proc/{process.pid}/oom_score_adj").read_text() == "1000\n"


def _waits_for_job(process):
    """A running job holds its scratch folder open."""
    with suppress(OSError):
        return not any(
            "/job-" in str(x.readlink()) for x in Path(f"/proc/{process.pid}/fd").iterdir()
        )


class Process:
    """One `fitserve` command, in a process group of its own."""

    #: The tests turn this on. The benchmarks measure starts and memory, so they do not.
    preloaded = False

    def __init__(self, folder, database_url=None, *arguments, command=FITSERVE, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = [command, *arguments]
        self.settings = {
            "data_dir": self.folder / "data",
            "database_url": database_url,
            "admin_key": ADMIN_KEY,
            "worker_expiry_seconds": 2,
        } | settings
        self.log = self.folder / f"{fresh('log')}.txt"
        self.process = None

    def environment(self):
        own = ("FITSERVE_", *THREAD_SETTINGS)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        chosen = {k: v for k, v in self.settings.items() if v is not None}
        return inherited | {f"FITSERVE_{k.upper()}": str(v) for k, v in chosen.items()}

    def launch(self):
        if self.preloaded and self.command[0] == FITSERVE:
            self.process = Preloaded(self.command[1:], self.environment(), self.folder, self.log)
            return self
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    start = launch

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def _forked_by(self, server):
        found = []
        for process in self.descendants():
            with suppress(psutil.Error):
                if server in process.parent().cmdline() and _volunteers(process):
                    found.append(process)
        return found

    def fits(self):
        """The processes that run jobs, without one that waits for its next."""
        return [x for x in self.job_processes() if not _waits_for_job(x)]

    def job_processes(self):
        return self._forked_by("app.jobs.processes.forkserver")

    def parsers(self):
        return self._forked_by("app.isolation.forkserver")

    def errors(self):
        return [
            x
            for x in self.log.read_text().splitlines()
            if '"level":"error"' in x or "Traceback" in x
        ]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        if self.process is None:
            return None
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    def __init__(self, folder, database_url=None, *arguments, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        arguments = ("serve", "--port", str(self.port), *arguments)
        super().__init__(folder, database_url, *arguments, **settings)
        self.client = Client(self.url)

    def api_processes(self):
        def listens(process):
            with suppress(psutil.Error):
                return any(x.laddr and x.laddr.port == self.port for x in process.net_connections())

        return list(filter(listens, psutil.Process(self.process.pid).children()))

    def worker(self):
        api = self.api_processes()
        return next((x for x in psutil.Process(self.process.pid).children() if x not in api), None)

    def second_api(self, *arguments, **settings):
        """Another server on this database. Without a worker, it starts for half the cost."""
        # A start loads live versions until the cache is half full, and there may be hundreds.
        settings = {"model_cache_size": "1MiB"} | settings
        url = self.settings["database_url"]
        return Server(self.folder, url, "--no-worker", *arguments, **settings)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").status_code == 200

    def start(self):
        self.launch()
        eventually(self.is_ready, 120)
        return self

    def restart(self):
        self.stop()
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.stop()
