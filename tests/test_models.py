import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from engine.data.sample import Sample
from engine.evaluation.metrics import calibration_error, measure
from engine.inference.decoding import suggest
from engine.models.architecture import Architecture
from engine.models.classes import classes_for, fitting_classes
from engine.models.cmcnet import CMCNet, Views
from engine.models.losses import cmc_loss, focal_loss, text_centres
from engine.tirads import Feature, Findings, choices, score
from engine.training.alignment import Alignment
from engine.training.recipe import Recipe

TINY = Architecture(token_width=6, statistic_count=2, text_width=4)


def test_focal_loss_by_hand_with_a_missing_and_a_merged_label():
    logits = torch.tensor([[0.5, 0.25, 0.25]] * 3).log().requires_grad_()
    allowed = torch.tensor([[0, 1, 0], [0, 0, 0], [1, 1, 0]], dtype=torch.bool)
    loss = focal_loss(logits, allowed, gamma=2)
    assert loss.item() == pytest.approx((0.75**2 * math.log(4) + 0.25**2 * math.log(4 / 3)) / 2)
    loss.backward()
    assert logits.grad[1].abs().sum() == 0 < logits.grad[0].abs().sum()


def test_cmc_loss_by_hand():
    centres = text_centres(torch.tensor([[0.0, 0], [0, 2], [3, 0], [9, 9]]), torch.tensor([0, 0, 1, 2]), 3)
    loss = cmc_loss(torch.zeros(1, 2), centres, torch.tensor([0]), torch.tensor([[0, 1, 1]]) > 0, 5, (2, 0.5))
    # Its own centre is 1 away. One rival is 3 away, so 2 inside the margin, and the other is outside it.
    assert loss.item() == pytest.approx(2 * (2 + 0) / 2 + 0.5 * 1)


@pytest.mark.parametrize(("other", "pushed"), [(Findings("solid", margin="smooth"), False), (Findings("mixed"), True)])
def test_a_partly_labelled_nodule_is_pushed_only_from_centres_that_contradict_it(other, pushed):
    samples = [Sample("a", (), "", findings=Findings("solid")), Sample("b", (), "", findings=other)]
    network, alignment = CMCNet(TINY, {}), Alignment(samples, torch.eye(4)[:2])
    on_the_other = network.align_text(torch.eye(4)[1:2])
    push = alignment.loss(network, on_the_other, np.array([0]), np.arange(2), Recipe(cmc_weights=(1, 0)))
    assert push.item() == pytest.approx(float(pushed), abs=1e-3)


def test_fusion_ignores_order_and_padding():
    torch.manual_seed(0)
    network = CMCNet(TINY, {"shape": choices(Feature.SHAPE)}).eval()
    vectors = torch.randn(2, 8)

    def logits(views):
        return network(views).logits["shape"]

    both, alone = Views.of_one(vectors, [None, None]), Views.of_one(vectors[:1], [None])
    assert torch.allclose(logits(both), logits(Views.of_one(vectors.flip(0), [None, None])), atol=1e-6)
    assert torch.allclose(logits(both._replace(present=torch.tensor([[True, False]]))), logits(alone), atol=1e-6)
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


def test_metrics_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    classes = ("smooth", "ill_defined", "lobulated_or_irregular")
    truth = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    probabilities = random.dirichlet([1] * 3, 200) * 0.75 + np.eye(3)[truth] * 0.25
    labels = [{"margin": classes[each]} for each in truth]
    figures = measure({"margin": probabilities[None]}, {"margin": classes}, labels, np.arange(200), 5).tasks["margin"]
    said = probabilities.argmax(axis=1)
    assert figures.reliability.kappa == pytest.approx(metrics.cohen_kappa_score(truth, said), abs=1e-4)
    assert figures.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, said), abs=1e-4)
    assert figures.reliability.interval[0] < figures.reliability.kappa < figures.reliability.interval[1]


def test_calibration_error_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(0.45)
