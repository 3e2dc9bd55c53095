"""Rewrites that give an encoder's graph the same output for less work. Each leaves alone what it does not recognise."""

import numpy as np
import onnx
from onnx import NodeProto
from onnx.helper import make_node

from engine.inference.onnx_build.graph_draft import Draft, attributes

_TOKEN_BY_TOKEN = ("Add", "Mul", "MatMul", "Gelu", "LayerNormalization")


def streamlined(model: onnx.ModelProto) -> onnx.ModelProto:
    draft = Draft(model)
    for kind, rewrite in (
        ("Conv", _embed_grey),
        ("Attention", _attend_in_place),
        ("Gelu", _approximate),
        ("Gather", _pick_early),
    ):
        for node in draft.every(kind):
            rewrite(draft, node)
    return draft.finished()


def _embed_grey(draft: Draft, conv: NodeProto) -> None:
    """Three colours that are made from one grey need only one kernel. Padding would be of another shade."""
    scaling = draft.before(conv, "Div")
    centring, settings = draft.before(scaling, "Sub"), attributes(conv)
    std, mean, kernel = map(draft.operand, (scaling, centring, conv))
    if not centring or std is None or mean is None or kernel is None or len(conv.input) < 3:
        return
    plain = not any(settings.get("pads", ())) and settings.get("auto_pad", b"NOTSET") == b"NOTSET"
    by_colour = mean.shape == std.shape == (1, kernel.shape[1], 1, 1)
    if plain and by_colour and draft.shapes.get(centring.input[0], ())[1:2] == (1,):
        name, bias = conv.output[0], draft.constants[conv.input[2]] - (kernel * mean / std).sum(axis=(1, 2, 3))
        grey = (kernel / std).sum(axis=1, keepdims=True)
        conv.input[:] = centring.input[0], draft.constant(f"{name}.grey", grey), draft.constant(f"{name}.bias", bias)


def _attend_in_place(draft: Draft, attention: NodeProto) -> None:
    """The runtime can find each head in the joint projection, with no copies to sort the heads out and back."""
    slices = [draft.before(draft.before(attention, "Squeeze", place=place), "Slice") for place in range(3)]
    sorting, unsorting = draft.before(slices[0], "Transpose"), draft.after(attention, "Transpose")
    parting, joining = draft.before(sorting, "Reshape"), draft.after(unsorting, "Reshape")
    if not (sorting and unsorting and parting and joining) or len(attention.input) > 3:
        return
    joint, name = parting.input[0], joining.output[0]
    parted, cuts = draft.shapes.get(parting.output[0], ()), [each and _cut(draft, each) for each in slices]
    if (
        (attributes(sorting)["perm"], attributes(unsorting)["perm"]) == ([2, 0, 3, 1, 4], [0, 2, 1, 3])
        and cuts == [(sorting.output[0], place, place + 1, 0) for place in range(3)]
        and parted[2:3] == (3,)
        and draft.shapes.get(joint, ())[:-1] == draft.shapes.get(name, ())[:-1] == parted[:2]
    ):
        parts, heads = [f"{name}.{each}" for each in "qkv"], dict.fromkeys(("q_num_heads", "kv_num_heads"), parted[3])
        split = make_node("Split", [joint], parts, axis=2, num_outputs=3)
        draft.replace(joining, split, make_node("Attention", parts, [name], **attributes(attention) | heads))


def _cut(draft: Draft, node: NodeProto) -> tuple[object, ...]:
    """A slice's source, start, end and axis."""
    return node.input[0], *(each for name in node.input[1:] for each in np.ravel(draft.constants.get(name, -1)))


def _approximate(draft: Draft, gelu: NodeProto) -> None:
    """The one rewrite that is not exact. It is within 0.0005, far less than one step of int8."""
    draft.replace(gelu, make_node("Gelu", gelu.input, gelu.output, approximate="tanh"))


def _pick_early(draft: Draft, gather: NodeProto) -> None:
    """Where only the class token is kept, the other tokens need not go past the last attention."""
    index, tokens = draft.operand(gather), draft.shapes.get(gather.input[0], ())[:-1]
    if index is None or index.ndim or attributes(gather).get("axis") != 1 or len(tokens) != 2:
        return
    makers, made = {node.output[0]: node for node in draft.nodes}, dict[str, NodeProto]()

    def is_token_by_token(node: NodeProto) -> bool:
        if node.op_type not in _TOKEN_BY_TOKEN or attributes(node).get("axis", -1) != -1:
            return False
        if node.op_type == "MatMul":
            return (weights := draft.operand(node)) is not None and weights.ndim == 2
        return all(
            draft.constants[name].ndim <= 1 if name in draft.constants else draft.shapes.get(name, ())[:-1] == tokens
            for name in node.input
        )

    def picked(name: str) -> str:
        if name in draft.constants:
            return name
        if (one := f"{name}.{gather.output[0]}") not in made:
            if (node := makers.get(name)) and is_token_by_token(node) and name not in needed_whole:
                made[one] = make_node(node.op_type, list(map(picked, node.input)), [one], **attributes(node))
            else:
                made[one] = make_node("Gather", [name, gather.input[1]], [one], axis=1)
        return one

    needed_whole = set[str]()
    for node in reversed(draft.nodes):
        if node != gather and not (is_token_by_token(node) and needed_whole.isdisjoint(node.output)):
            needed_whole.update(node.input)
    last = picked(gather.input[0])
    draft.replace(gather, *made.values(), make_node("Identity", [last], gather.output))
