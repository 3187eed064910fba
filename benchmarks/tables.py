"""Quality on public tables with default settings, and the time from upload to a prediction."""

from benchmarks import rig
from benchmarks.datasets import TABLES
from benchmarks.rig import run_peer, show, timed
from tests.support.harness import fresh
from tests.support.planted import line_rows

_EITHER = ["tree", "forest", "xgboost", "neural"]
FAMILIES = {
    "adult": ["logistic", *_EITHER],
    "housing": ["linear", *_EITHER],
    "telco": ["logistic", *_EITHER],
    "sms": ["logistic"],
    "mammography": ["anomaly"],
}


def ours(api, family, table, train, test):
    test_set = api.upload(test.read_bytes())
    row = api.get(f"/v1/datasets/{test_set['id']}/rows?limit=1").json()["items"]

    def to_first_prediction():
        model = fresh()
        api.train(family, model, dataset=api.upload(train.read_bytes())["id"], target=table.target)
        api.predict(model, row)
        return model

    seconds, model = min(timed(to_first_prediction) for _ in range(2))
    return api.evaluate(model, dataset=test_set["id"])["metrics"][table.metric], seconds


def run(data, scratch):
    rows = [["Table", "Metric", "Model", "Test figure", "Seconds"]]
    for name, families in FAMILIES.items():
        table = TABLES[name]
        train, test = table.halves(data, scratch)
        with rig.service(scratch) as server:
            server.client.train("linear", fresh(), rows=line_rows(), target="y")
            figures = {
                f"fitserve `{x}`": ours(server.client, x, table, train, test) for x in families
            }
        arguments = (train, test, table.target, table.metric, table.has_header)
        figures |= run_peer("libraries", "fit_libraries.py", *arguments, *families)
        if "xgboost" in families:
            figures |= run_peer("h2o", "fit_h2o.py", *arguments)
        rows += [[name, table.metric, model, *figure] for model, figure in figures.items()]
    show(*rows)
