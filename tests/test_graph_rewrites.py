"""Streamlining and quantising, against the graphs that they start from."""

import numpy as np
import onnx
import pytest
import timm
import torch
from onnx import helper, numpy_helper

from engine.imaging.crop import Preprocessing
from engine.inference.onnx_build import quantising
from engine.inference.onnx_build.exporting import exported
from engine.inference.onnx_build.graph_draft import Draft, attributes
from engine.inference.onnx_build.quantising import calibrate, largest_weight, quantised
from engine.inference.onnx_build.streamlining import streamlined
from engine.inference.runtimes.onnx_runtime import open_session
from engine.models import encoder
from engine.models.architecture import Design
from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS

SMALL = {"img_size": 96, "depth": 2, "embed_dim": 64, "num_heads": 4, "num_classes": 0}


def model_of(constants, *nodes):
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("in", onnx.TensorProto.FLOAT, [200, 128])],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [200, 32])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])


@pytest.mark.parametrize(
    ("name", "options", "in_place", "integer_products"),
    [
        ("vit_tiny_patch16_224", {"init_values": 0.5}, 2, 5),  # past the last attention is only the class token
        ("vit_tiny_patch16_224", {"global_pool": "avg", "qk_norm": True}, 0, 8),
        ("beit_base_patch16_224", {}, 0, 8),
    ],
)
@pytest.mark.parametrize("by_token", [True, False])
def test_a_rewritten_transformer_gives_what_torch_gives(
    monkeypatch, name, options, in_place, integer_products, by_token
):
    largest = largest_weight() if by_token else 63
    monkeypatch.setattr(quantising, "_WITH_VNNI", largest if by_token else 127)
    torch.manual_seed(0)
    trunk = timm.create_model(name, **SMALL | options).requires_grad_(False)
    for each in trunk.parameters():  # biases and scales start as 0 and 1, which would hide a wrong fold
        each += (0.3 if each.ndim == 1 else 0.03) * torch.randn_like(each)
    monkeypatch.setattr(encoder, "build_trunk", lambda *_: trunk)
    network = encoder.ViewEncoder(ENCODERS[DEFAULT_ENCODER], Preprocessing(96), Design(pooling="global"), None)
    *examples, unseen = 255 * torch.rand(13, 1, 96, 96)
    plain = streamlined(onnx.load_from_string(exported(network, (unseen,))))
    fast = quantised(plain, calibrate(plain, ({"crops": each.numpy()} for each in examples)), largest)
    for graph, within in ((plain, 0.002), (fast, 0.06)):
        (ours,) = open_session(graph.SerializeToString()).run(None, {"crops": unseen.numpy()})
        assert ours == pytest.approx(network(unseen).numpy(), abs=within)
    draft = Draft(fast)
    assert [draft.operand(each).shape[1] for each in draft.every("Conv")] == [1]
    assert sum("q_num_heads" in attributes(each) for each in draft.every("Attention")) == in_place
    assert bool(draft.every("ReduceMax")) == by_token
    assert len(draft.every("DynamicQuantizeMatMul")) == integer_products


def test_quantising_survives_the_outliers_that_plain_rounding_does_not():
    random = np.random.default_rng(0)
    scale = np.where(np.arange(128) % 40, 1, 150).astype(np.float32)
    weights = (random.normal(size=(128, 32)) / scale[:, None]).astype(np.float32)
    constants = {"scale": scale, "shift": 2 * scale, "weights": weights}
    model = model_of(
        constants,
        helper.make_node("LayerNormalization", ["in", "scale", "shift"], ["normed"]),
        helper.make_node("MatMul", ["normed", "weights"], ["out"]),
    )
    *examples, unseen = ({"in": random.normal(size=(200, 128)).astype(np.float32)} for _ in range(4))
    fast = quantised(model, calibrate(model, examples), largest_weight())
    ours, expected = (open_session(each.SerializeToString()).run(None, unseen)[0] for each in (fast, model))
    assert [node.op_type for node in fast.graph.node] == ["LayerNormalization", "DynamicQuantizeMatMul"]
    assert np.sqrt(np.mean((ours - expected) ** 2)) < 0.03 * expected.std(axis=0).mean()


def test_a_loud_token_does_not_drown_the_quiet_ones(monkeypatch):
    monkeypatch.setattr(quantising, "_WITH_VNNI", largest_weight())
    random = np.random.default_rng(0)
    constants = {name: random.normal(size=size).astype(np.float32) for name, size in (("w", (128, 32)), ("b", 32))}
    model = model_of(
        constants,
        helper.make_node("MatMul", ["in", "w"], ["product"]),
        helper.make_node("Add", ["product", "b"], ["out"]),
    )
    loudness = np.array([50, 0] + [1] * 198)[:, None]
    *examples, unseen = ({"in": (loudness * random.normal(size=(200, 128))).astype(np.float32)} for _ in range(30))
    fast = quantised(model, calibrate(model, examples), largest_weight())
    ours, expected = (open_session(each.SerializeToString()).run(None, unseen)[0][1:] for each in (fast, model))
    assert np.sqrt(np.mean((ours - expected) ** 2)) < 0.03 * expected.std()
