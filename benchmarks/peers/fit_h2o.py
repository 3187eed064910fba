"""H2O's default GBM through its client. The seconds run from upload to a first prediction."""

import json
import sys
import time
import warnings

import h2o
from h2o.estimators import H2OGradientBoostingEstimator

warnings.simplefilter("ignore")
train, test, target, metric, has_header = sys.argv[1:]
target = target.replace("column_", "C")
h2o.init(ip="127.0.0.1", bind_to_localhost=True, verbose=False, max_mem_size="4G")
h2o.no_progress()
try:
    header = 1 if has_header == "True" else -1
    test_frame, times = h2o.upload_file(test, header=header), []
    for _ in range(2):
        started = time.perf_counter()
        frame = h2o.upload_file(train, header=header)
        model = H2OGradientBoostingEstimator(seed=0)
        model.train([x for x in frame.columns if x not in (target, "customerID")], target, frame)
        model.predict(test_frame[0, :]).as_data_frame(use_pandas=False)
        times.append(time.perf_counter() - started)
    performance = model.model_performance(test_frame)
    figure = performance.rmse() if metric == "rmse" else performance.logloss()
finally:
    h2o.cluster().shutdown()
print(json.dumps({"H2O GBM": [figure, min(times)]}), flush=True)
