"""A published network, as the state of an `Embedder`. Only jobs import this."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from models.arrays import Array, State
from models.errors import InputError, quote
from models.networks.bert import bert_to_onnx, is_plain_bert
from models.networks.embedders import Kind
from models.networks.export import to_onnx
from models.networks.hub import fetch
from models.networks.resnet import load_resnet

_MOST_TOKENS = 256
#: Where repositories keep a graph, the quickest first.
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx")


def convert(kind: Kind, name: str) -> State:
    if kind == "image":
        backbone = load_resnet(name)
        return {"kind": kind, "graph": to_onnx(backbone), "size": backbone.size}
    try:
        return _sentence_encoder(name)
    except (KeyError, ValueError, TypeError, AttributeError, SafetensorError) as error:
        detail = f"The files of {quote(name)} are not those of a sentence encoder: {quote(error)}."
        raise InputError("invalid_base", detail) from None


def _sentence_encoder(name: str) -> State:
    config = json.loads(fetch(name, "config.json").read_bytes())
    tokenizer = np.fromfile(fetch(name, "tokenizer.json"), np.uint8)
    graph = _graph(name, config)
    pooling, usage = (
        _optional_json(name, x) for x in ("1_Pooling/config.json", "sentence_bert_config.json")
    )
    limits = _MOST_TOKENS, usage.get("max_seq_length"), config.get("max_position_embeddings")
    return {
        "kind": "text",
        "graph": graph,
        "tokenizer": tokenizer,
        "most_tokens": min(filter(None, limits)),
        "takes_first_token": bool(pooling.get("pooling_mode_cls_token")),
    }


def _graph(name: str, config: dict[str, Any]) -> Array:
    failure = InputError(
        "invalid_base", f"{quote(name)} is no plain BERT, and has no {_GRAPHS[-1]} either."
    )
    if is_plain_bert(config):
        try:
            path = fetch(name, "model.safetensors")
            return bert_to_onnx(config, safetensors.numpy.load_file(path))
        except InputError as error:
            failure = error
    for file in _GRAPHS:
        with suppress(InputError):
            return np.fromfile(fetch(name, file), np.uint8)
    raise failure


def _optional_json(name: str, file: str) -> dict[str, Any]:
    try:
        return dict(json.loads(fetch(name, file).read_bytes()))
    except InputError:
        return {}
