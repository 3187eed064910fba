"""Appending 1% to a 1 GB CSV, beside its first upload, and a chain of a thousand small appends."""

import sqlite3
import statistics
from contextlib import closing

from benchmarks import rig
from benchmarks.uploads import write_gigabyte


def _database_bytes(server):
    """All pages in use, so with metadata and indexes."""
    with closing(sqlite3.connect(f"{server.settings['data_dir']}/fitserve.db")) as database:
        pages, free, size = (
            database.execute(f"PRAGMA {x}").fetchone()[0]
            for x in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def _upload(server, path, **options):
    """The dataset, the seconds that it took, and its bytes."""
    before = _database_bytes(server)
    with path.open("rb") as file:
        seconds, dataset = rig.timed(lambda: server.client.upload(file, **options))
    return dataset, seconds, _database_bytes(server) - before


def _write_head(source, path, size):
    with source.open("rb") as file:
        path.write_bytes(file.read(size) + file.readline())


def run(data, scratch, size=10**9, appends=1_000):
    large, more, nightly = (scratch / f"{x}.csv" for x in ("large", "more", "nightly"))
    write_gigabyte(large, size)
    write_gigabyte(more, size // 100, seed=1)
    _write_head(more, more, large.stat().st_size // 100)
    _write_head(more, nightly, 10_000)
    with rig.service(scratch) as server:
        # The first upload of all also starts the parsers.
        _upload(server, nightly)
        first, seconds, stored = _upload(server, large)
        _, more_seconds, more_stored = _upload(server, more, append_to=first["id"])
        rig.show(
            [f"{large.stat().st_size / 1e9:.2f} GB, {first['rows']:,} rows", "Seconds", "MB"],
            ["First upload", seconds, stored / 1e6],
            ["Append of 1%", more_seconds, more_stored / 1e6],
            ["Share", f"{more_seconds / seconds:.1%}", f"{more_stored / stored:.1%}"],
        )

        chain = [_upload(server, nightly)]
        for _ in range(appends):
            chain.append(_upload(server, nightly, append_to=chain[-1][0]["id"]))
        rows = [["Appends of 10 kB", "Mean seconds", "Mean kB"]]
        for name, some in (
            ("First", chain[1 : appends // 10 + 1]),
            ("Last", chain[-appends // 10 :]),
        ):
            means = (statistics.mean(x[i] for x in some) for i in (1, 2))
            rows.append([f"{name} {len(some)}", next(means), next(means) / 1e3])
        rig.show(*rows)
