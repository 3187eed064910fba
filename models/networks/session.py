"""Load a graph into ONNX Runtime, which is imported on first need."""

import os
from typing import Any

from models.arrays import Array


def open_session(graph: Array, threads: int = 1) -> Any:
    """One thread is usually best, as requests already run side by side."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Otherwise a second thread would keep its core busy between requests.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph.tobytes(), options, providers=providers)
