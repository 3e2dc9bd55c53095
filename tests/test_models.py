import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.inference.decoding import suggest
from engine.models.architecture import Architecture, Design
from engine.models.classes import classes_for, fitting_classes
from engine.models.cmcnet import CMCNet, Views
from engine.models.heads import Heads
from engine.models.losses import cmc_loss, consistency_loss, focal_loss, info_nce, text_centres
from engine.tirads import Feature, Findings, choices, score
from engine.training.classifier.alignment import Alignment
from engine.training.recipe import Recipe

TINY = Architecture(token_width=8, statistics=False, text_width=4)


def test_focal_loss_by_hand_with_a_missing_and_a_merged_label():
    logits = torch.tensor([[0.5, 0.25, 0.25]] * 3).log().requires_grad_()
    allowed = torch.tensor([[0, 1, 0], [0, 0, 0], [1, 1, 0]], dtype=torch.bool)
    loss = focal_loss(logits, allowed, gamma=2)
    assert loss.item() == pytest.approx((0.75**2 * math.log(4) + 0.25**2 * math.log(4 / 3)) / 2)
    loss.backward()
    assert logits.grad[1].abs().sum() == 0 < logits.grad[0].abs().sum()


def test_cmc_loss_by_hand():
    centres = text_centres(torch.tensor([[0.0, 0], [0, 2], [3, 0], [9, 9]]), torch.tensor([0, 0, 1, 2]), 3)
    loss = cmc_loss(torch.zeros(1, 2), centres, torch.tensor([0]), torch.tensor([[0, 1, 1]]) > 0, 5, (2, 0.5), 2)
    # Its own centre is 1 away. One rival is 3 away, so 2 inside the margin, and the other is outside it.
    assert loss.item() == pytest.approx(2 * (2 + 0) / 2 + 0.5 * 1)


@pytest.mark.parametrize(("other", "pushed"), [(Findings("solid", margin="smooth"), False), (Findings("mixed"), True)])
def test_a_partly_labelled_nodule_is_pushed_only_from_centres_that_contradict_it(other, pushed):
    network = CMCNet(TINY, {})
    network.align_image = lambda fused: fused
    alignment = Alignment([Findings("solid"), other], torch.eye(4)[:2], np.arange(2))
    on_the_other = network.align_text(torch.eye(4)[1:2])
    push = alignment.loss(network, on_the_other, np.array([0]), np.arange(2), Recipe(centre_weight=0))
    assert push.item() == pytest.approx(float(pushed), abs=1e-3)


def test_the_l1_and_centre_only_losses_by_hand():
    image, centres = torch.zeros(1, 2), torch.tensor([[3.0, 4], [1, -1]])
    arguments = image, centres, torch.tensor([0]), torch.tensor([[False, True]]), 5
    assert cmc_loss(*arguments, (1, 1), 1).item() == pytest.approx((5 - 2) + 7)
    assert cmc_loss(*arguments, (0, 1), 2).item() == pytest.approx(5)


def test_info_nce_by_hand():
    images, texts = torch.eye(2), torch.tensor([[1.0, 0], [0.6, 0.8]])
    # Over a temperature of 0.5, the similarities are [[2, 1.2], [0, 1.6]]: two rows and two columns to pick from.
    expected = sum(math.log(1 + math.exp(-lead)) for lead in (0.8, 1.6, 2, 0.4)) / 4
    assert info_nce(images, texts, ~torch.eye(2, dtype=torch.bool), 0.5).item() == pytest.approx(expected)
    assert info_nce(images, texts, torch.zeros(2, 2, dtype=torch.bool), 0.5).item() == 0


def test_consistency_by_hand_ignoring_a_lone_view():
    logits = torch.tensor([[[0.5, 0.5], [0.9, 0.1]], [[0.99, 0.01], [0.2, 0.8]]]).log()
    expected = (0.5 - 0.9) * math.log(0.5 / 0.9) + (0.5 - 0.1) * math.log(0.5 / 0.1)
    assert consistency_loss(logits, torch.tensor([[True, True], [True, False]])).item() == pytest.approx(expected)


@pytest.mark.parametrize(("heads", "reached"), [("v1", {"shared"}), ("v2", {"shape", "margin"})])
def test_the_level_reads_one_shared_projector_or_every_features_own(heads, reached):
    classes = {"shape": ("a", "b"), "margin": ("a", "b"), "level": ("a", "b")}
    module = Heads(4, Design(heads=heads), classes).eval()

    def projectors_behind(task):
        module.zero_grad()
        module(torch.ones(1, 4))[task].sum().backward()
        return {name for name, projector in module.projectors.items() if projector[1].weight.grad is not None}

    assert projectors_behind("level") == reached
    assert projectors_behind("shape") == reached - {"margin"}


@pytest.mark.parametrize("fusion", ["mean", "max"])
def test_fusion_ignores_order_and_padding(fusion):
    torch.manual_seed(0)
    network = CMCNet(TINY.model_copy(update={"fusion": fusion}), {"shape": choices(Feature.SHAPE)}).eval()
    vectors = torch.randn(2, 8)

    def one_nodule(vectors):
        every = torch.ones(1, len(vectors), dtype=torch.bool)
        return Views(vectors[None], torch.zeros(1, len(vectors), 2), every, every)

    def logits(views):
        return network(views).logits["shape"]

    both, alone = one_nodule(vectors), one_nodule(vectors[:1])
    assert torch.allclose(logits(both), logits(one_nodule(vectors.flip(0))), atol=1e-6)
    assert torch.allclose(logits(both._replace(fusing=torch.tensor([[True, False]]))), logits(alone), atol=1e-6)
    assert not torch.allclose(logits(both), logits(alone))


def test_a_merged_label_never_becomes_one_of_its_members():
    merged = classes_for("composition", ["cystic_or_spongiform", "cystic", "solid"])
    assert merged == ("solid", "cystic_or_spongiform")
    assert fitting_classes("composition", merged, "cystic") == [False, True]
    apart = classes_for("composition", ["cystic_or_spongiform", "cystic", "spongiform", "solid"])
    assert fitting_classes("composition", apart, "cystic_or_spongiform") == [True, True, False]


@given(st.integers(0, 10_000))
def test_a_suggestion_always_obeys_acr(seed):
    random = np.random.default_rng(seed)
    classes = {feature: choices(feature) for feature in Feature} | {Feature.FOCI: ("none", "macro", "macro+punctate")}
    heads = {task: dict(zip(each, random.dirichlet([0.3] * len(each)), strict=True)) for task, each in classes.items()}
    suggestion = suggest(heads, {}, "test", None, "")
    result = score(suggestion.findings)
    assert (suggestion.level, suggestion.points) == (result.level, result.points)
    assert sum(each.points for each in suggestion.features.values()) == result.points
    assert sum(suggestion.level_probabilities.values()) == pytest.approx(1, abs=1e-4)


def test_level_probabilities_second_opinion_and_unseen_classes():
    heads = {
        "composition": {"solid": 1.0},
        "echogenicity": {"anechoic": 0.6, "isoechoic": 0.1, "hypoechoic": 0.3},
        "foci": {"none": 0.6, "macro+punctate": 0.4},
        "level": {"TR3": 0.9, "TR4": 0.1},
    }
    suggestion = suggest(heads, {}, "test", "wider_than_tall", "")
    assert suggestion.findings == Findings("solid", "hypoechoic", "wider_than_tall", None, "none")
    assert list(suggestion.level_probabilities.values()) == pytest.approx([0, 0, 0.15, 0.45, 0.4])
    assert (suggestion.level, suggestion.level_is_minimum, suggestion.second_opinion.differs) == ("TR4", True, True)
    foci = suggestion.features[Feature.FOCI]
    assert foci.probabilities == {"none": 0.6, "macro": 0.4, "punctate": 0.4}
    assert foci.not_assessed == ["comet_tail", "peripheral"]
