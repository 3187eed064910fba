"""The fault drill across hosts: kills, freezes and partitions, in network namespaces of its own.

As root on Linux: python -m benchmarks.partitions --kills 1000 --seed 0
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import sqlalchemy as sa

from app.db import schema
from benchmarks import rig
from benchmarks.cluster import Cluster, send
from benchmarks.network import cut
from tests.support import drill

#: The most of each in 100 kills. A restart costs seconds of processor time, so fits are the rest.
_SHARES = {
    "API process": 7,
    "API host": 3,
    "fork server": 2,
    "worker host": 4,
    "Postgres session": 1,
    "Postgres host": 2,
}
#: Brief, so that many kills land near the start of a job or its publishing.
_FIT = drill.BRIEF_FIT | {"params": drill.BRIEF_FIT["params"] | {"max_iterations": 2_000}}
_SECONDS_PER_KILL = 0.8
_STALL_SECONDS = 120


class Killer:
    """Kills only what is at work: a worker with a fit, or what has stored since its last death."""

    def __init__(self, cluster, traffic, seed):
        self.counts = Counter()
        self._cluster, self._traffic, self._chance = cluster, traffic, random.Random(seed)
        self._killed_at, self._doomed, self._dead = {}, {}, set()

    def run(self, kills):
        started = last = time.monotonic()
        while (done := self.counts.total()) < kills:
            self._cluster.revive()
            # After an outage it catches up.
            behind = time.monotonic() > started + done * _SECONDS_PER_KILL
            time.sleep(self._chance.uniform(0, 0.2 if behind else 1))
            due = [x for x, share in _SHARES.items() if self.counts[x] < share * done / 100]
            kind = self._chance.choice(due) if due and self._chance.random() < 0.4 else "fit"
            with suppress(psutil.NoSuchProcess):
                if self._kill(kind):
                    self.counts[kind] += 1
                    last = time.monotonic()
                    if (done + 1) % 50 == 0:
                        print(f"{done + 1} kills, {last - started:.0f} s", file=sys.stderr)
            if time.monotonic() - last > _STALL_SECONDS:
                raise TimeoutError(f"Nothing has been at work for {_STALL_SECONDS} s.")

    def _kill(self, kind):
        cluster, choose = self._cluster, self._chance.choice
        if kind.startswith("API"):
            host = choose(cluster.apis)
            victims = host.program.api_processes() if self._has_stored(host, [host]) else []
        elif kind.startswith("Postgres"):
            host = cluster.postgres
            at_work = host.processes() if self._has_stored(host, cluster.apis) else []
            victims = [x for x in at_work if "postgres postgres" in " ".join(x.cmdline())]
        else:
            host = choose(cluster.workers)
            # Some fits are spared, or on a busy machine next to none would get to publish.
            victims = [x for x in host.program.fits() if kind != "fit" or self._is_doomed(x)]
        if kind == "fork server":
            victims = [fit.parent() for fit in victims]
        # The dead stay listed until their parent, which may be frozen, has waited for them.
        living = [x for x in victims if x and x not in self._dead and x.status() != "zombie"]
        if not living:
            return False
        self._dead.add(victim := choose(living))
        self._killed_at[host] = time.monotonic()
        if kind.endswith("host"):
            host.crash()
            return True
        return send([victim], signal.SIGKILL)

    def _is_doomed(self, fit):
        return self._doomed.setdefault(fit, self._chance.random() < 0.7)

    def _has_stored(self, host, apis):
        death = self._killed_at.get(host, 0)
        return any(self._traffic.served_since(api.program, death) for api in apis)


def _disturbances(cluster, chance):
    """By name: how often it is drawn, and the state to hold for a while."""
    api, worker = chance.choice(cluster.apis), chance.choice(cluster.workers)
    database, clients = cluster.postgres.node, cluster.clients

    def apart(node, *others):
        return cut([link for other in others for link in ((node, other), (other, node))])

    everyone = [host.node for host in cluster.apis + cluster.workers]
    return {
        "Freeze: API host": (3, api.frozen()),
        "Freeze: worker host": (5, worker.frozen()),
        "Freeze: Postgres": (1, cluster.postgres.frozen()),
        "Partition: API host from Postgres": (2, apart(api.node, database)),
        "Partition: API host from everything": (1, apart(api.node, database, clients)),
        "Partition: worker from Postgres": (4, apart(worker.node, database)),
        "Partition: Postgres from everything": (1, apart(database, *everyone)),
        "One way: Postgres's answers to an API host lost": (2, cut([(database, api.node)])),
        "One way: Postgres's answers to a worker lost": (2, cut([(database, worker.node)])),
        "One way: an API host's answers to clients lost": (2, cut([(api.node, clients)])),
    }


def disturb(cluster, seed, done):
    """One at a time, beside the kills. About half outlast the database timeout."""
    chance, counts = random.Random(f"disturb {seed}"), Counter()
    while not done.wait(chance.uniform(0, 10)):
        options = _disturbances(cluster, chance)
        (name,) = chance.choices(list(options), [weight for weight, _ in options.values()])
        with options[name][1]:
            counts[name] += 1
            done.wait(chance.uniform(0.2, 7))
    return counts


def plant_losses(database, traffic):
    """One fault for each check of what is stored, to show that it can fail."""
    job = schema.jobs.update().filter_by(id=min(traffic.jobs.values()))
    moved = schema.alias_moves.c.created_at == min(traffic.moves)[0]
    newest = schema.versions.select().order_by(schema.versions.c.id.desc())
    version = dict(database.query(newest).first()._mapping)
    again = version | {"id": "0", "job_id": None, "number": version["number"] + 1}
    for statement in (
        schema.datasets.delete().filter_by(id=min(traffic.datasets)),
        schema.feedback.delete().filter_by(user=min(traffic.feedback)),
        schema.alias_moves.delete().where(moved),
        job.values(state="running"),
        schema.jobs.delete().filter_by(id=max(traffic.jobs.values())),
        schema.versions.insert().values(again),
    ):
        database.execute(statement)


def run(folder, kills, seed, plant):
    """Returns whether every check held."""
    started, done = time.monotonic(), threading.Event()
    with Cluster(folder) as cluster, ThreadPoolExecutor(1) as pool:
        servers = [host.program for host in cluster.apis]
        with drill.Traffic(servers, outages=True, fit=_FIT) as traffic:
            killer, disturbing = (
                Killer(cluster, traffic, seed),
                pool.submit(disturb, cluster, seed, done),
            )
            try:
                killer.run(kills)
            finally:
                done.set()
                disturbances = disturbing.result()
        cluster.wait_until_ready()
        drill.wait_for_jobs(servers[0], cluster.revive)
        database = drill.open_database(servers[0])
        if plant:
            for worker in cluster.workers:
                worker.kill()
            plant_losses(database, traffic)
        findings, acknowledged = drill.audit(servers, traffic)
        restarts = database.query(sa.select(sa.func.sum(schema.jobs.c.interruptions))).scalar()
        database.engine.dispose()

    rig.show(["Killed with SIGKILL", kills], *killer.counts.most_common())
    rig.show(["Freezes and partitions", disturbances.total()], *sorted(disturbances.items()))
    rig.show(["Acknowledged", ""], *acknowledged.items())
    rig.show(
        ["Along the way", ""],
        ["Running jobs that were started again", restarts],
        *([f"Requests that ended in {x}", n] for x, n in traffic.failures.most_common()),
        *([f"{x} hosts that exited, and were started again", n] for x, n in cluster.exits.items()),
        ["Seed", seed],
        ["Minutes", (time.monotonic() - started) / 60],
    )
    rig.show(
        ["Check", "Found", "Such as"],
        *([x, len(y), str(y[0])[:200] if y else ""] for x, y in findings.items()),
    )
    return not any(findings.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=0, help="of the draws; timing still varies")
    parser.add_argument("--plant", action="store_true", help="plant losses, which must be found")
    parser.add_argument("--keep", action="store_true", help="keep the logs also if all is well")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs = Path(tempfile.mkdtemp(prefix="partitions-"))
    print(f"The logs are in {logs}, and stay there if a check fails.", file=sys.stderr)
    if not run(logs, arguments.kills, arguments.seed, arguments.plant):
        sys.exit(1)
    if not arguments.keep:
        shutil.rmtree(logs)
