"""An ONNX graph's large matrix products in 8-bit integers, kept close to the original.

Plain quantising fails on transformers, where a few channels are far larger than the rest. So each input is centred
and levelled first, and each weight is rounded so as to make up for the error of those before it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from scipy import linalg

from engine.inference.onnx_build.graph_draft import RUNTIME_DOMAIN, Draft
from engine.inference.runtimes.onnx_runtime import open_session

Floats = NDArray[np.floating[Any]]
_FEWEST_INPUTS = 64
_FEWEST_ROWS = 256  # a class token alone gives one for each image: too few to calibrate on, and little work to save
_LEVELLING = 0.5  # how much of a channel's range moves from the input to the weights
_DAMPING = 0.05
_BLOCK = 64
_WITH_VNNI, _WITHOUT_VNNI = 127, 63


@dataclass
class Inputs:
    """What one product is given, over the calibration images."""

    count: int
    total: Floats
    products: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> "Inputs":
        rows = values.reshape(-1, values.shape[-1])
        return cls(len(rows), rows.sum(axis=0), rows.T @ rows, rows.min(axis=0), rows.max(axis=0))

    def add(self, other: "Inputs") -> None:
        self.count += other.count
        self.total += other.total
        self.products += other.products
        self.low, self.high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)


def largest_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot overflow."""
    tensor, width = helper.make_tensor_value_info, _FEWEST_INPUTS
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["in", "weights"], ["out"])],
        "overflow",
        [tensor("in", onnx.TensorProto.UINT8, [width, width])],
        [tensor("out", onnx.TensorProto.INT32, [width, width])],
        [numpy_helper.from_array(np.full((width, width), 127, np.int8), "weights")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    (sums,) = open_session(model.SerializeToString()).run(None, {"in": np.full((width, width), 255, np.uint8)})
    return _WITH_VNNI if (sums == 255 * 127 * width).all() else _WITHOUT_VNNI


def _products(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    shapes = {each.name: each.dims for each in model.graph.initializer}
    return [
        node
        for node in model.graph.node
        if node.op_type == "MatMul" and len(dims := shapes.get(node.input[1], ())) == 2 and dims[0] >= _FEWEST_INPUTS
    ]


def calibrate(model: onnx.ModelProto, feeds: Iterable[dict[str, Floats]]) -> dict[str, Inputs]:
    """By the name of each product's input. Empty where there is nothing to quantise."""
    if not (names := sorted({node.input[0] for node in _products(model)})):
        return {}
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, seen = open_session(tapped.SerializeToString()), dict[str, Inputs]()
    for feed in feeds:
        for name, inputs in zip(names, map(Inputs.of, session.run(names, feed)), strict=True):
            if seen.setdefault(name, inputs) is not inputs:
                seen[name].add(inputs)
    return seen


def quantised(model: onnx.ModelProto, seen: dict[str, Inputs], largest: int, spared: float = 0) -> onnx.ModelProto:
    """Weights become integers up to `largest`. The first `spared` share of the products is left alone."""
    draft, products = Draft(model), _products(model)
    for node in products[round(spared * len(products)) :]:
        if (inputs := seen[node.input[0]]).count >= _FEWEST_ROWS:
            _quantise(draft, node, inputs, largest)
    return draft.finished()


def _quantise(draft: Draft, node: onnx.NodeProto, inputs: Inputs, largest: int) -> None:
    source, name, weights = node.input[0], node.output[0], draft.constants[node.input[1]]
    norm = draft.before(node, "LayerNormalization")
    folds = norm and len(norm.input) == 3 and draft.after(norm, "MatMul")
    centre = (inputs.low + inputs.high) / 2 if folds else np.zeros(len(weights))
    gain, levelling = _gain(np.maximum(inputs.high - centre, centre - inputs.low), weights), []
    if norm and folds:
        norm.input[1] = draft.constant(f"{name}.scale", draft.constants[norm.input[1]] * gain)
        norm.input[2] = draft.constant(f"{name}.shift", (draft.constants[norm.input[2]] - centre) * gain)
    else:
        levelling = [helper.make_node("Mul", [source, draft.constant(f"{name}.gain", gain)], [source := f"{name}.in"])]
    mean = inputs.total / inputs.count
    covariance = (inputs.products / inputs.count - np.outer(mean, mean)) * np.outer(gain, gain)
    integers, steps = _rounded(weights / gain[:, None], covariance, largest)
    bias = mean @ weights - ((mean - centre) * gain) @ (integers * steps)
    # The product scales and shifts each output anyway, so a bias or a layer scale that follows comes free.
    last = node
    while step := draft.after(last, "Add", "Mul"):
        if (values := draft.operand(step)) is None or values.shape != bias.shape:
            break
        steps, bias = (steps, bias + values) if step.op_type == "Add" else (steps * values, bias * values)
        last = step
    factors = [draft.constant(f"{name}.w", integers), draft.constant(f"{name}.s", steps)]
    shift, output = draft.constant(f"{name}.b", bias), last.output[0]
    if levelling and largest == _WITH_VNNI:  # without VNNI, a drag has no time to spare for this
        draft.replace(last, *levelling, *_token_by_token(draft, source, factors, shift, output))
    else:
        draft.replace(last, *levelling, _product([source, *factors, "", shift], output))


def _product(inputs: list[str], output: str) -> onnx.NodeProto:
    return helper.make_node("DynamicQuantizeMatMul", inputs, [output], domain=RUNTIME_DOMAIN)


def _token_by_token(draft: Draft, source: str, factors: list[str], shift: str, output: str) -> list[onnx.NodeProto]:
    """The runtime has one scale for all tokens. Where no norm has evened them out, each is brought to the same peak."""
    sizes, peak, scale, even, product, scaled = (
        f"{output}.{each}" for each in ("sizes", "peak", "scale", "even", "product", "scaled")
    )
    return [
        helper.make_node("Abs", [source], [sizes]),
        helper.make_node("ReduceMax", [sizes, draft.constant("last axis", np.array([-1]))], [peak]),
        helper.make_node("Max", [peak, draft.constant("least peak", np.array(1e-12))], [scale]),
        helper.make_node("Div", [source, scale], [even]),
        _product([even, *factors], product),
        helper.make_node("Mul", [product, scale], [scaled]),
        helper.make_node("Add", [scaled, shift], [output]),
    ]


def _gain(reach: Floats, weights: Floats) -> Floats:
    """SmoothQuant (Xiao et al. 2023). A channel that calibration barely stirred is not blown up."""
    reach = np.maximum(reach, np.median(reach) / 2 + 1e-6)
    size = np.sqrt(np.mean(weights**2, axis=1))
    return np.maximum(size, np.median(size) / 10 + 1e-12) ** (1 - _LEVELLING) / reach**_LEVELLING


def _rounded(weights: Floats, covariance: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """GPTQ (Frantar et al. 2023): integers, and each output's step."""
    steps = np.maximum(np.abs(weights).max(axis=0), 1e-12) / largest
    order = np.argsort(-np.diag(covariance))
    damped = covariance[np.ix_(order, order)] + (_DAMPING * np.diag(covariance).mean() + 1e-12) * np.eye(len(order))
    spread = linalg.cholesky(linalg.inv(damped)).astype(np.float32)
    rest = (weights / steps)[order].astype(np.float32)
    integers = np.empty(weights.shape, np.int8)
    for start in range(0, len(rest), _BLOCK):
        end, errors = start + _BLOCK, []
        for row in range(start, min(end, len(rest))):
            integers[order[row]] = whole = np.rint(rest[row]).clip(-largest, largest)
            errors.append((rest[row] - whole) / spread[row, row])
            rest[row + 1 : end] -= np.outer(spread[row, row + 1 : end], errors[-1])
        rest[end:] -= spread[start:end, end:].T @ np.array(errors)
    return integers, steps
