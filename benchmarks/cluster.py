"""Two API hosts, two workers and Postgres, each on a node of the drill's network."""

import signal
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import psutil

from benchmarks.network import network
from tests.support.harness import Client, Process, Server, eventually
from tests.support.postgres import Postgres, binaries

#: Short, so that a freeze or a partition of a few seconds outlasts the leases and the timeouts.
SETTINGS = {"worker_expiry_seconds": 2, "database_timeout_seconds": 3, "job_attempts": 1_000}


def send(processes, number):
    """Returns whether any of them was still there."""
    found = False
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            found = True
    return found


class Host:
    """A program that is started again when it ends, as by a service manager."""

    def __init__(self, node, program):
        self.node, self.program = node, program
        self._lock = threading.Lock()

    def processes(self):
        """The main one first."""
        with suppress(psutil.NoSuchProcess):
            main = psutil.Process(self.program.process.pid)
            return [main, *main.children(recursive=True)]
        return []

    def launch(self):
        with self.node.entered():
            self.program.launch()

    def _kill(self):
        if self.program.process.poll() is None:
            # Stopped first, so that it neither starts a child nor sees one die.
            self.program.process.send_signal(signal.SIGSTOP)
            send(self.processes()[::-1], signal.SIGKILL)
        self.program.kill()

    def kill(self):
        with self._lock:
            self._kill()

    def crash(self):
        with self._lock:
            self._kill()
            self.launch()

    def revive(self):
        """Returns whether it had ended by itself."""
        with self._lock:
            if ended := self.program.process.poll() is not None:
                self._kill()
                self.launch()
        return ended

    @contextmanager
    def frozen(self):
        with self._lock:
            send(self.processes()[:1], signal.SIGSTOP)
            send(processes := self.processes(), signal.SIGSTOP)
        try:
            yield
        finally:
            send(processes, signal.SIGCONT)


class _Api(Server):
    def __init__(self, folder, database_url, address):
        super().__init__(folder, database_url, "--host", address, "--no-worker", **SETTINGS)
        self.client.close()
        self.url = f"http://{address}:{self.port}"
        self.client = Client(self.url)

    def api_processes(self):
        """By their command line, as another namespace's sockets cannot be seen."""
        with suppress(psutil.NoSuchProcess):
            main = psutil.Process(self.process.pid)
            return [x for x in main.children() if x.cmdline() == main.cmdline()]
        return []


class _Postgres(Postgres):
    """A child of this process, so that it can be killed outright and waited for."""

    def __init__(self, address, log):
        self._address, self._log = address, log

    def start(self):
        self.url = self.url.replace("127.0.0.1", self._address)
        (self._folder / "data/pg_hba.conf").write_text("host all all samenet trust\n")

    def launch(self):
        options = ["-D", self._folder / "data", "-p", str(self._port), "-k", self._folder]
        with self._log.open("ab") as log:
            command = [binaries() / "postgres", *options, "-h", self._address]
            self.process = subprocess.Popen(command, user="postgres", cwd="/", stderr=log)

    def is_ready(self):
        return not subprocess.call([binaries() / "pg_isready", "-q", "-d", self.url])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, check=True):
        """A server that is killed leaves its shared memory behind."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class Cluster:
    """While it is open, the calling thread and those that it starts are on the clients' node."""

    def __init__(self, folder):
        self._folder, self._stack = folder, ExitStack()
        self.exits = Counter()

    def __enter__(self):
        with self._stack as stack:
            names = ("api-1", "api-2", "worker-1", "worker-2")
            nodes = stack.enter_context(network("clients", "postgres", *names))
            self.clients = nodes["clients"]
            stack.enter_context(self.clients.entered())
            database = _Postgres(nodes["postgres"].address, self._folder / "postgres.txt")
            self.postgres = Host(nodes["postgres"], stack.enter_context(database))
            self.postgres.launch()
            eventually(database.is_ready)
            self.apis, self.workers = [], []
            for name in names:
                node, folder = nodes[name], self._folder / name
                if name.startswith("api"):
                    self.apis.append(host := Host(node, _Api(folder, database.url, node.address)))
                else:
                    worker = Process(folder, database.url, "worker", job_threads=1, **SETTINGS)
                    self.workers.append(host := Host(node, worker))
                host.launch()
                stack.callback(host.kill)
            self.wait_until_ready()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def revive(self):
        for kind, hosts in (
            ("API", self.apis),
            ("worker", self.workers),
            ("Postgres", [self.postgres]),
        ):
            self.exits[kind] += sum(host.revive() for host in hosts)

    def wait_until_ready(self):
        def ready():
            self.revive()
            return all(x.program.process.poll() is None and x.program.is_ready() for x in self.apis)

        eventually(ready, 120)
