"""`logistic` on banking77, with n-grams and with a pretrained encoder, beside scikit-learn.

`WAYS` picks among ours.
"""

import time
from http.client import HTTPConnection
from statistics import median

import orjson
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks import rig
from tests.support.harness import fresh

WAYS = {
    "ngrams": ("logistic", {}),
    "pretrained": ("logistic", {"text": "pretrained"}),
    "both": ("logistic", {"text": "both"}),
    "auto": ("auto", {}),
}


def one_at_a_time(predict, texts):
    """The median milliseconds."""
    times = []
    for text in texts:
        started = time.perf_counter()
        predict(text)
        times.append(time.perf_counter() - started)
    return 1e3 * median(times)


def scikit_learn_pipelines():
    def words(longest):
        return TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True)

    def ngrams():
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_union(words(2), letters)

    def tuned():
        return LogisticRegressionCV(alphas=[1, 0.1, 0.01], cv=3, scoring="neg_log_loss")

    return {
        "`LogisticRegressionCV`, words": make_pipeline(words(1), tuned()),
        "`LogisticRegressionCV`, n-grams": make_pipeline(ngrams(), tuned()),
        "One linear SVM, n-grams": make_pipeline(ngrams(), LinearSVC()),
    }


def with_scikit_learn(pipeline, train, test):
    seconds, _ = rig.timed(lambda: pipeline.fit(train["text"], train["category"]))
    accuracy = (pl.Series(pipeline.predict(test["text"]).tolist()) == test["category"]).mean()
    return accuracy, seconds, one_at_a_time(lambda x: pipeline.predict([x]), test["text"][::10])


def plain_client(api, model):
    """httpx would add a millisecond of its own."""
    connection = HTTPConnection(api.base_url.host, api.base_url.port)

    def predict(text):
        body = orjson.dumps({"rows": [{"text": text}]})
        connection.request("POST", f"/v1/models/{model}/predict", body, dict(api.headers))
        assert b"predictions" in connection.getresponse().read()

    return predict


def with_fitserve(api, family, params, train, test):
    model, dataset = fresh(), api.upload(train.write_csv().encode())["id"]
    body = {"dataset": dataset, "target": "category", "params": params}
    seconds, _ = rig.timed(lambda: api.train(family, model, **body))
    answers = api.predict(model, test.select("text").to_dicts())["predictions"]
    one = one_at_a_time(plain_client(api, model), test["text"][::10])
    return (pl.Series(answers) == test["category"]).mean(), seconds, one


def run(data, scratch):
    train, test = (pl.read_csv(data / "banking77" / f"{x}.csv") for x in ("train", "test"))
    few = train.group_by("category", maintain_order=True).head(10)
    header = "Rows", "Model", "Test accuracy", "Job seconds", "One text, ms"
    with rig.service(scratch) as server, rig.table(*header) as add:
        # The encoder is fetched before anything is timed.
        first = {"target": "category", "params": {"text": "pretrained"}}
        server.client.train("logistic", fresh(), rows=few[:40].to_dicts(), **first)
        for rows in (few, train):
            for name, pipeline in scikit_learn_pipelines().items():
                add(len(rows), name, *with_scikit_learn(pipeline, rows, test))
            for name in rig.chosen("WAYS", WAYS):
                add(len(rows), name, *with_fitserve(server.client, *WAYS[name], rows, test))
