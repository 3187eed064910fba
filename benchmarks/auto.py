"""`auto` with half the time that AutoGluon took on the same table in this run."""

from benchmarks import rig
from benchmarks.datasets import TABLES
from tests.support.harness import fresh
from tests.support.planted import line_rows


def measure(api, name, data, scratch):
    table, model = TABLES[name], fresh()
    paths = table.halves(data, scratch)
    peer = rig.run_peer(
        "autogluon", "fit_autogluon.py", *paths, table.target, table.metric, table.has_header
    )
    train, test = (api.upload(path.read_bytes())["id"] for path in paths)
    params = {"budget_seconds": peer[1] / 2}
    seconds, _ = rig.timed(
        lambda: api.train("auto", model, dataset=train, target=table.target, params=params)
    )
    ours = api.evaluate(model, dataset=test)["metrics"][table.metric]
    return [
        name,
        table.metric,
        ours,
        peer[0],
        f"{ours / peer[0] - 1:+.2%}",
        peer[1] / 2,
        seconds,
        peer[1],
    ]


def run(data, scratch):
    with rig.service(scratch) as server:
        server.client.train("forest", fresh(), rows=line_rows(), target="y")
        rig.show(
            [
                "Table",
                "Metric",
                "`auto`",
                "AutoGluon",
                "Difference",
                "Budget, s",
                "Job, s",
                "AutoGluon, s",
            ],
            *(
                measure(server.client, name, data, scratch)
                for name in ("adult", "housing", "telco")
            ),
        )
