"""The published files of BiomedCLIP, USFM and SAMUS are stood in for by random ones with their keys and shapes."""

import pytest
import timm
import torch

from engine.errors import UserError
from engine.imaging.crop import Preprocessing
from engine.models.architecture import Design
from engine.models.encoder import ViewEncoder
from engine.models.encoder_spec import ENCODERS, encoder_named
from engine.models.hub import fetch_weights
from engine.models.samus import _SelfAttention, _WindowBlock


def layer(name, outputs, *inputs, bias=True):
    return {f"{name}.weight": (outputs, *inputs)} | ({f"{name}.bias": (outputs,)} if bias else {})


def usfm_shapes():
    shapes = {"cls_token": (1, 1, 768), "mask_token": (1, 1, 768), **layer("norm", 768)}
    shapes |= layer("patch_embed.proj", 768, 3, 16, 16)
    shapes |= {
        "rel_pos_bias.relative_position_bias_table": (732, 12),
        "rel_pos_bias.relative_position_index": (197, 197),
    }
    for block in (f"blocks.{n}" for n in range(12)):
        shapes |= {f"{block}.{name}": (768,) for name in ("gamma_1", "gamma_2", "attn.q_bias", "attn.v_bias")}
        shapes |= layer(f"{block}.norm1", 768) | layer(f"{block}.norm2", 768) | layer(f"{block}.attn.proj", 768, 768)
        shapes |= layer(f"{block}.attn.qkv", 2304, 768, bias=False)
        shapes |= layer(f"{block}.mlp.fc1", 3072, 768) | layer(f"{block}.mlp.fc2", 768, 3072)
    return shapes


def samus_shapes():
    def unit(name, first, outputs, inputs):
        return layer(f"{name}.{first}", outputs, inputs, 3, 3, bias=False) | layer(f"{name}.{first + 1}", outputs)

    def adapter(name):
        return layer(f"{name}.D_fc1", 192, 768) | layer(f"{name}.D_fc2", 768, 192)

    shapes = {"pos_embed": (1, 64, 64, 768)} | layer("patch_embed.proj", 768, 3, 16, 16) | adapter("input_Adapter")
    shapes |= unit("cnn_embed.inc.conv", 0, 64, 3) | unit("post_pos_embed.downs.0.maxpool_conv", 1, 768, 768)
    for n, widths in enumerate([(128, 64), (256, 128), (768, 256)]):
        shapes |= unit(f"cnn_embed.downs.{n}.maxpool_conv", 1, *widths)
    shapes |= layer("neck.0", 256, 768, 1, 1, bias=False) | layer("neck.1", 256) | unit("neck", 2, 256, 256)
    for n in range(12):
        block, is_global = f"blocks.{n}", n % 3 == 2
        shapes |= layer(f"{block}.norm1", 768) | layer(f"{block}.norm2", 768)
        shapes |= layer(f"{block}.attn.qkv", 2304, 768) | layer(f"{block}.attn.proj", 768, 768)
        shapes |= {f"{block}.attn.rel_pos_{axis}": (63 if is_global else 27, 64) for axis in "hw"}
        shapes |= layer(f"{block}.mlp.lin1", 3072, 768) | layer(f"{block}.mlp.lin2", 768, 3072)
        if is_global:
            shapes |= adapter(f"{block}.MLP_Adapter") | unit(f"{block}.refine_Adapter.conv", 0, 768, 768)
            for part in ("q", "k", "v", "proj"):
                shapes |= layer(f"{block}.Space_Adapter.{part}", 768, 768)
    return shapes


def filled(shapes, prefix=""):
    """Views of one buffer, so that the file is small."""
    noise = 0.05 * torch.randn(768 * 768 * 9, generator=torch.Generator().manual_seed(0))
    return {prefix + key: noise[: torch.Size(shape).numel()].view(shape) for key, shape in shapes.items()}


def loaded(name, state, folder, **design):
    spec = ENCODERS[name]
    torch.save(state, folder / spec.file)
    return ViewEncoder(spec, Preprocessing(spec.side), Design(pooling="global", **design), fetch_weights(spec, folder))


def crops(side):
    return torch.randint(256, (1, side, side), generator=torch.Generator().manual_seed(1))


def test_usfm_loads_every_published_tensor_or_none(tmp_path):
    state = filled(usfm_shapes())
    assert len(state) == 188
    encoder = loaded("usfm", state, tmp_path)
    assert torch.equal(encoder.trunk.blocks[11].gamma_2, state["blocks.11.gamma_2"])
    patches = encoder.trunk.forward_features((crops(224)[:, None] / 255 - encoder.mean) / encoder.std)[:, 1:]
    assert torch.allclose(encoder(crops(224)), patches.mean(dim=1))
    del state["blocks.3.attn.q_bias"]
    with pytest.raises(UserError, match=r"is not usfm: it lacks blocks\.3\.attn\.q_bias"):
        loaded("usfm", state, tmp_path)


def test_samus_has_the_published_tensors_and_runs(tmp_path):
    state = filled(samus_shapes(), "module.image_encoder.") | {"module.mask_decoder.x": torch.zeros(1)}
    encoder = loaded("samus", state, tmp_path, tuning="partial", tuned_blocks=1)
    assert (len(encoder.state_dict()), sum(each.numel() for each in encoder.parameters())) == (256, 129_259_008)
    assert {key.split(".")[1] for key in encoder.trained_state()} == {"blocks", "neck"}
    with torch.no_grad():
        features = encoder(crops(256))
    assert features.shape == (1, 256)
    assert features.isfinite().all()


@torch.no_grad()
def test_samus_attention_against_plain_loops():
    torch.manual_seed(0)
    attention, tokens = _SelfAttention(3), torch.randn(1, 3, 3, 768)
    attention.rel_pos_h.normal_(), attention.rel_pos_w.normal_()
    query, key, value = attention.qkv(tokens[0]).view(3, 3, 3, 12, 64).unbind(2)
    places = [(y, x) for y in range(3) for x in range(3)]
    heads = []
    for head in range(12):
        asked = query[0, 2, head]
        scores = [
            asked @ (key[y, x, head] / 8 + attention.rel_pos_h[0 - y + 2] + attention.rel_pos_w[2 - x + 2])
            for y, x in places
        ]
        heads.append(torch.stack(scores).softmax(0) @ value[:, :, head].flatten(0, 1))
    assert torch.allclose(attention(tokens)[0, 0, 2], attention.proj(torch.cat(heads)), atol=1e-4)


@torch.no_grad()
def test_a_samus_window_sees_only_itself():
    block, tokens = _WindowBlock(), torch.randn(1, 32, 32, 768)
    changed = tokens.clone()
    changed[0, 15, 30] = torch.randn(768)
    moved = (block(tokens, None)[0] - block(changed, None)[0])[0].abs().amax(dim=-1) > 1e-6
    assert moved[14:28, 28:].all()
    assert moved.sum() == 14 * 4


def test_biomedclip_through_open_clip_equals_plain_timm(tmp_path):
    plain = timm.create_model("vit_base_patch16_224", num_classes=0).eval()
    trunk = filled({key: each.shape for key, each in plain.state_dict().items()})
    plain.load_state_dict(trunk)
    others = {"visual.head.proj.weight": torch.zeros(512, 768), "logit_scale": torch.zeros(())}
    encoder = loaded("biomedclip", {f"visual.trunk.{key}": each for key, each in trunk.items()} | others, tmp_path)
    with torch.no_grad():
        expected = plain((crops(224)[:, None] / 255 - encoder.mean) / encoder.std)
    assert (len(trunk), encoder.mean[0, 0].item()) == (150, pytest.approx(0.48145466))
    assert torch.allclose(encoder(crops(224)), expected)


def test_a_checkpoint_that_holds_objects_is_refused(tmp_path):
    with pytest.raises(UserError, match="more than weights"):
        loaded("usfm", {"config": tmp_path}, tmp_path)


def test_unknown_and_unobtainable_encoders_say_what_to_do():
    for name in ("resnet-fifty", "resnet50.no_such_tag", "hf-hub:someone/else"):
        with pytest.raises(UserError, match="is not one of"):
            encoder_named(name)
    with pytest.raises(UserError, match=r"Google Drive.*CC BY-NC"):
        fetch_weights(ENCODERS["usfm"])


@pytest.mark.parametrize(("tuning", "stages"), [("frozen", set()), ("partial", {"layer3", "layer4"})])
def test_any_timm_name_and_how_much_of_it_trains(encoder_weights, tuning, stages):
    spec = encoder_named("resnet18")
    encoder = ViewEncoder(spec, Preprocessing(96), Design(tuning=tuning), fetch_weights(spec)).train()
    assert {key.split(".")[1] for key in encoder.trained_state()} == stages
    assert not encoder.trunk.bn1.training
    assert encoder(crops(96)).shape == (1, 3 * 512)
