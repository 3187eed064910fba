"""A BERT's weights as an ONNX graph from one text's tokens to a vector for each.

Matrices are kept in 8 bits, which takes a quarter of the room and half the time.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from models.arrays import Array
from models.networks.graph import Graph

#: A processor without VNNI adds two products in 16 bits, which larger weights would overflow.
_LARGEST_FACTOR = 64


def is_plain_bert(config: Mapping[str, Any]) -> bool:
    positions = config.get("position_embedding_type", "absolute")
    return (config["model_type"], config.get("hidden_act"), positions) == (
        "bert",
        "gelu",
        "absolute",
    )


def _quantize(matrix: Array, largest: int) -> tuple[Array, Array]:
    """Symmetric int8 quantization: the integers, and the scale of each row."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).clip(min=1e-12) / largest
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32)


def bert_to_onnx(config: Mapping[str, Any], tensors: Mapping[str, Array]) -> Array:
    graph, numbers = Graph(opset=20), count()
    add, width, heads = graph.add, config["hidden_size"], config["num_attention_heads"]
    named = {name.removeprefix("bert."): x for name, x in tensors.items()}

    def weight(name: str) -> Array:
        return named[name].astype(np.float32, copy=False)

    def normalized(x: str, name: str) -> str:
        scale, bias = (weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        epsilon = config["layer_norm_eps"]
        return add("LayerNormalization", x, scale, bias, epsilon=epsilon)

    def dense(x: str, *names: str) -> str:
        """Several layers with one input are one product. ONNX Runtime fuses these nodes."""
        matrix, bias = (
            np.concatenate([weight(f"{name}.{part}") for name in names])
            for part in ("weight", "bias")
        )
        quantized, scales = _quantize(matrix, _LARGEST_FACTOR)
        outputs = [f"quantized/{next(numbers)}" for _ in range(3)]
        x, scale, zero = graph.add_many("DynamicQuantizeLinear", outputs, x)
        product = add("Cast", add("MatMulInteger", x, quantized.T, zero), to=1)
        return add("Add", add("Mul", product, add("Mul", scale, scales)), bias)

    def attention(x: str, name: str) -> str:
        joined = dense(x, *(f"{name}.{part}" for part in ("query", "key", "value")))
        by_head = add("Reshape", joined, np.array([-1, 3 * heads, width // heads]))
        outputs = [f"{name}.{part}" for part in ("query", "key", "value")]
        by_head = add("Transpose", by_head, perm=[1, 0, 2])
        query, key, value = graph.add_many("Split", outputs, by_head, num_outputs=3)
        scores = add("MatMul", query, add("Transpose", key, perm=[0, 2, 1]))
        shares = add("Softmax", add("Mul", scores, np.array((heads / width) ** 0.5, np.float32)))
        mixed = add("Transpose", add("MatMul", shares, value), perm=[1, 0, 2])
        return add("Reshape", mixed, np.array([1, -1, width]))

    words, scales = _quantize(weight("embeddings.word_embeddings.weight"), 127)
    x = add("Cast", add("Gather", words, "input_ids"), to=1)
    x = add("Mul", x, add("Gather", scales[:, None], "input_ids"))
    places = weight("embeddings.position_embeddings.weight")
    places = places + weight("embeddings.token_type_embeddings.weight")[0]
    x = add("Add", x, add("Slice", places, np.array([0]), add("Shape", "input_ids", start=1)))
    x = normalized(x, "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        attended = attention(x, f"{layer}.attention.self")
        attended = dense(attended, f"{layer}.attention.output.dense")
        x = normalized(add("Add", attended, x), f"{layer}.attention.output")
        inner = add("Gelu", dense(x, f"{layer}.intermediate.dense"))
        x = normalized(add("Add", dense(inner, f"{layer}.output.dense"), x), f"{layer}.output")
    return graph.to_array(
        {"input_ids": (np.int64, [1, "tokens"])}, {x: (np.float32, [1, "tokens", width])}
    )
