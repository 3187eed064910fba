"""A Postgres server and a pooler of one's own, for drills that stop or freeze them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import sqlalchemy as sa

from tests.support.harness import eventually, free_port, fresh

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
#: Neither program runs as root.
_USER = "postgres" if os.geteuid() == 0 else None


def binaries():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return found[-1] and Path(found[-1]).parent


def _new_folder():
    folder = Path(tempfile.mkdtemp())
    if _USER:
        shutil.chown(folder, _USER)
    return folder


class Postgres:
    def __enter__(self):
        self._folder, self._port = _new_folder(), free_port()
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        self.start()
        return self

    def _run(self, program, *arguments, check=True):
        command = [binaries() / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=_USER, cwd="/", check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self._port} -k {self._folder} -c listen_addresses=127.0.0.1"
        self._run("pg_ctl", "-l", self._folder / "log", "-o", options, "-w", "start")

    def stop(self, check=True):
        self._run("pg_ctl", "-m", "immediate", "stop", check=check)

    def new_database(self):
        with psycopg.connect(self.url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {(name := fresh().replace('-', '_'))}")
        return f"{self.url.removesuffix('postgres')}{name}"

    @contextmanager
    def frozen(self):
        main = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        main.suspend()
        processes = [main, *main.children()]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def __exit__(self, *_):
        self.stop(check=False)
        shutil.rmtree(self._folder)


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def pooled(url):
    """Yields the URL of a PgBouncer in transaction mode, in front of this database."""
    folder, port, url = _new_folder(), free_port(), sa.make_url(url)
    (folder / "users").write_text(f'"{url.username}" "{url.password or ""}"\n')
    (folder / "config").write_text(
        f"[databases]\n* = host={url.host} port={url.port or 5432}\n"
        f"[pgbouncer]\npool_mode = transaction\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        f"auth_type = trust\nauth_file = {folder}/users\nunix_socket_dir =\n"
        # The default hides faults, as it mostly hands a client the session that it had before.
        "server_round_robin = 1\n"
    )

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([PGBOUNCER, "-q", folder / "config"], user=_USER, cwd="/") as pooler:
        try:
            eventually(listens)
            yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        finally:
            pooler.kill()
            shutil.rmtree(folder)
