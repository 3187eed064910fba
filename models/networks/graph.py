"""Write an ONNX graph node by node. Only jobs import this."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from models.arrays import Array

#: By name: the type of its cells, and its shape, in which a string is a length that varies.
type Tensors = dict[str, tuple[type, list[int | str]]]


class Graph:
    def __init__(self, opset: int) -> None:
        self._opsets = [helper.make_opsetid("", opset)]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, op: str, *inputs: str | Array, name: str | None = None, **attributes: Any) -> str:
        """An input is the name of a value, or a constant. Returns the name of the output."""
        return self.add_many(op, [name or f"{op}/{len(self._nodes)}"], *inputs, **attributes)[0]

    def add_many(
        self, op: str, outputs: list[str], *inputs: str | Array, **attributes: Any
    ) -> list[str]:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self._nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs

    def _constant(self, values: Array) -> str:
        name = f"constant/{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name

    def to_array(self, inputs: Tensors, outputs: Tensors) -> Array:
        """The bytes of its file."""
        ends = (
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(cell)), shape
                )
                for name, (cell, shape) in tensors.items()
            ]
            for tensors in (inputs, outputs)
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "fitserve", next(ends), next(ends), self._constants),
            opset_imports=self._opsets,
            ir_version=helper.find_min_ir_version_for(self._opsets),
        )
        return np.frombuffer(model.SerializeToString(), np.uint8)
