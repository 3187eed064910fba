"""Upload, evaluate and score files through H2O's client, with a GBM of the same size."""

import json
import sys
import timeit
import warnings
from functools import cache

import h2o
from h2o.estimators import H2OGradientBoostingEstimator
from timing import answer_calls

warnings.simplefilter("ignore")
train, settings = sys.argv[1:]
trees, depth = (json.loads(settings)[name] for name in ("n_estimators", "max_depth"))


def upload(path):
    return h2o.upload_file(path, header=1, col_types={"y": "enum"})


uploaded = cache(upload)


def seconds(step, path):
    frame = uploaded(path)
    steps = [
        lambda: upload(path),
        lambda: model.model_performance(frame),
        lambda: h2o.download_csv(model.predict(frame), f"{path}.scored"),
    ]
    return timeit.timeit(steps[step], number=1)


h2o.init(ip="127.0.0.1", bind_to_localhost=True, verbose=False, max_mem_size="4G")
h2o.no_progress()
try:
    model = H2OGradientBoostingEstimator(ntrees=trees, max_depth=depth, seed=0)
    model.train(y="y", training_frame=upload(train))
    answer_calls(seconds)
finally:
    h2o.cluster().shutdown()
