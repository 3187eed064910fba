"""`auto` in 15 s against AutoGluon in 60 s, and on a few tables against its best preset."""

from benchmarks import rig
from benchmarks.accuracy_tables import cases, summarize
from tests.support.harness import fresh
from tests.support.planted import line_rows

_BUDGET = 15
_AGAINST_THE_BEST, _SECONDS_FOR_THE_BEST = (
    ("modeldata/credit_data", "Ecdat/Computers", "carData/BEPS"),
    120,
)


def run(data, scratch):
    header = ["Table", "`auto`", "AutoGluon", "Ratio", "Job, s", "AutoGluon, s", "Folds", "Tried"]
    header += ["One row, ms", "Over HTTP, ms", "Ratio to best_quality"]
    ratios = {}
    with rig.service(scratch) as server, rig.table(*header) as add:
        api = server.client
        api.train("auto", fresh(), rows=line_rows(), target="y")
        for case in cases(scratch):
            peer, best = case.autogluon(scratch), None
            model, version, loss, seconds = case.ours(api, "auto", scratch, budget_seconds=_BUDGET)
            if case.name in _AGAINST_THE_BEST:
                best = loss / case.autogluon(scratch, "best_quality", _SECONDS_FOR_THE_BEST)["loss"]
            rows = api.get(f"/v1/datasets/{version['request']['dataset']}/rows?limit=1").json()
            url = f"{server.url}/v1/models/{model}/predict"
            served = rig.load(
                url, scratch, {"rows": rows["items"]}, connections=1, seconds=1, runs=1
            )
            ratios[case], details = loss / peer["loss"], version["details"]
            add(
                *(case.name, loss, peer["loss"], ratios[case], seconds, peer["seconds"]),
                *(details["folds"], len(details["leaderboard"]), version["latency_ms"]),
                *(1e3 / served.per_second, best),
            )
    summarize("Loss against AutoGluon's", ratios)
