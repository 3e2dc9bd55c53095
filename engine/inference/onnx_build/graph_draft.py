"""An ONNX graph, open for rewriting."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"


class Draft:
    """Look-ups give None for None, so a chain of them needs one check, at its end."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, graph = model, model.graph
        self.nodes = [NodeProto.FromString(node.SerializeToString()) for node in graph.node]
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.shapes = {
            each.name: tuple(size.dim_value for size in each.type.tensor_type.shape.dim)
            for each in (*graph.input, *graph.value_info, *graph.output)
        }
        self._outputs = {each.name for each in graph.output}

    def every(self, kind: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type == kind]

    def before(self, node: NodeProto | None, *kinds: str, place: int = 0) -> NodeProto | None:
        """What makes one of its inputs, if that is one of these kinds."""
        name = node and node.input[place]
        return next((each for each in self.nodes if name in each.output and each.op_type in kinds), None)

    def after(self, node: NodeProto | None, *kinds: str) -> NodeProto | None:
        """What takes its output, if that is one of these kinds and nothing else takes it."""
        if not node or node.output[0] in self._outputs:
            return None
        users = [each for each in self.nodes if node.output[0] in each.input]
        return users[0] if len(users) == 1 and users[0].op_type in kinds else None

    def operand(self, node: NodeProto | None) -> NDArray[Any] | None:
        """The second input, if that is a constant."""
        return self.constants.get(node.input[1]) if node else None

    def constant(self, name: str, values: NDArray[Any]) -> str:
        self.constants[name] = values.astype(np.float32) if values.dtype.kind == "f" else values
        return name

    def replace(self, old: NodeProto, *new: NodeProto) -> None:
        place = self.nodes.index(old)
        self.nodes[place : place + 1] = new

    def finished(self) -> onnx.ModelProto:
        """Without whatever no output needs any more."""
        needed, nodes, graph = set(self._outputs), [], self._model.graph
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        tensors = [numpy_helper.from_array(values, name) for name, values in self.constants.items() if name in needed]
        opsets = {each.domain: each.version for each in self._model.opset_import} | {RUNTIME_DOMAIN: 1}
        return helper.make_model(
            helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, tensors),
            ir_version=self._model.ir_version,
            opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        )


def attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
