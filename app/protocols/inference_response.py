"""The answer to an inference request of the Open Inference Protocol."""

import zlib
from typing import Any

from app.http.fast import FastRequest
from app.protocols import tensors
from app.protocols.inference_request import Output, Request
from models.errors import InputError, quote, quote_all
from models.parsing import to_json

HEADER_LENGTH = b"inference-header-content-length"
#: tritonclient names one encoding when told to. Clients that list several do so unasked.
_WINDOW_BITS = {b"gzip": zlib.MAX_WBITS + 16, b"deflate": zlib.MAX_WBITS}
#: A shorter answer fits one packet as it is.
_LEAST_COMPRESSED_BYTES = 1024


class ResponseWriter:
    """Writes the outputs that a request asked for: as JSON or binary, and maybe compressed."""

    def __init__(self, call: FastRequest) -> None:
        self._call = call
        self.is_binary = False
        accepted = call.headers.get(b"accept-encoding")
        #: What the answer is compressed with, if it is long enough.
        self.encoding = accepted if accepted in _WINDOW_BITS else None

    def write(self, answer: dict[str, Any], request: Request) -> bytes:
        model, version, warnings = map(answer.pop, ("model", "version", "warnings"))
        binary_by_default = bool(request.parameters and request.parameters.binary_data_output)
        outputs, data = [], []
        # Each once, or a short request could ask for an answer of any size.
        for wanted in {x.name: x for x in request.outputs or map(Output, answer)}.values():
            if wanted.name not in answer:
                raise InputError(
                    "invalid_request",
                    f"The outputs are {quote_all(answer)}, not {quote(wanted.name)}.",
                )
            asked = wanted.parameters and wanted.parameters.binary_data
            binary = binary_by_default if asked is None else bool(asked)
            tensor, content = tensors.encode(wanted.name, answer[wanted.name], binary)
            outputs.append(tensor)
            data.append(content)
        head = {"model_name": model, "model_version": str(version), "id": request.id or ""}
        parameters = {"warnings": " ".join(warnings)} if warnings else {}
        text = to_json(head | {"outputs": outputs, "parameters": parameters})
        self.is_binary = any("parameters" in tensor for tensor in outputs)
        if self.is_binary:
            self._call.answer_headers = ((HEADER_LENGTH, b"%d" % len(text)),)
        body = b"".join([text, *data])
        if self.encoding is None or len(body) < _LEAST_COMPRESSED_BYTES:
            return body
        self._call.answer_headers += ((b"content-encoding", self.encoding),)
        return zlib.compress(body, zlib.Z_BEST_SPEED, _WINDOW_BITS[self.encoding])
