"""Load a graph into ONNX Runtime, which is imported on first need."""

import os
from typing import Any

from models.arrays import Array


def open_session(graph: Array) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Requests already run side by side, in threads and processes.
    options.intra_op_num_threads = 1
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph.tobytes(), options, providers=providers)
