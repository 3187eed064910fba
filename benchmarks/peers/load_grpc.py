"""Load MLServer over gRPC with raw tensors, as `serving.measure` loads the others with wrk."""

import json
import os
import sys
import time
from collections import deque

import grpc
import numpy as np
from mlserver.grpc.dataplane_pb2 import ModelInferRequest

port, path, core = sys.argv[1:]
os.sched_setaffinity(0, {int(core)})
rows = np.load(path)
# Bytes in and bytes out, so that this client costs less than the server.
infer = grpc.insecure_channel(f"127.0.0.1:{port}").unary_unary(
    "/inference.GRPCInferenceService/ModelInfer"
)


def waits(x, in_flight, seconds=3):
    tensor = {"name": "x", "datatype": "FP32", "shape": x.shape}
    request = ModelInferRequest(model_name="m", inputs=[tensor], raw_input_contents=[x.tobytes()])
    body, sent, found = request.SerializeToString(), deque(), []
    end = time.perf_counter() + seconds
    while (now := time.perf_counter()) < end:
        sent.append((now, infer.future(body)))
        if len(sent) == in_flight:
            started, answer = sent.popleft()
            answer.result()
            found.append(time.perf_counter() - started)
    return found


def rate(x, in_flight):
    return max(len(waits(x, in_flight)) / 3 for _ in range(2))


one, many = rate(rows[:1], 16), rate(rows, 4)
print(json.dumps([one, 1000 * float(np.quantile(waits(rows[:1], 1), 0.99)), many]))
