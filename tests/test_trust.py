import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.inference.decoding import suggest
from engine.records import Reliability
from engine.tirads import Findings, Size
from stn_viewer.reading.outline_calipers import calipers_for
from stn_viewer.reading.trust import pivotal_doubt, with_trusted

HEADS = {
    "composition": {"mixed": 0.1, "solid": 0.9},
    "echogenicity": {"isoechoic": 0.45, "hypoechoic": 0.55},
    "margin": {"smooth": 0.95, "lobulated_or_irregular": 0.05},
    "foci": {"none": 0.7, "punctate": 0.3},
}
KAPPAS = {"composition": 0.5, "echogenicity": 0.5, "margin": 0.2, "foci": 0.5}
SUGGESTION = suggest(
    HEADS,
    {task: Reliability(kappa=kappa, interval=(0, 1), cases=100) for task, kappa in KAPPAS.items()},
    "test",
    "wider_than_tall",
    "",
)


def test_accept_all_takes_only_what_is_reliable_sure_and_unanswered():
    findings, left = with_trusted(Findings(foci="macro"), SUGGESTION)
    assert findings == Findings("solid", None, "wider_than_tall", None, "macro")
    assert left == {"echogenicity": "unsure", "margin": "too weak"}
    assert with_trusted(Findings(echogenicity="anechoic"), SUGGESTION)[1]["composition"] == "conflicts"
    unfamiliar = SUGGESTION.model_copy(update={"unfamiliar": True})
    assert with_trusted(Findings(), unfamiliar)[0] == Findings(shape="wider_than_tall")


@pytest.mark.parametrize(
    ("answers", "mm", "doubt"),
    [
        # TR4 as suggested. At 7 mm only TR5 changes the advice; at 12 mm the likelier TR3 does too.
        (Findings(), 7, "If there are punctate echogenic foci (30%), this is TR5 and follow-up."),
        (Findings(), 12, "If it is isoechoic (45%), this is TR3 and no follow-up."),
        (Findings(echogenicity="hypoechoic"), 12, "If there are punctate echogenic foci (30%), this is TR5 and FNA."),
        (Findings(), None, "If it is isoechoic (45%), this is TR3."),
        (Findings(echogenicity="hypoechoic", foci="none"), 12, ""),
        (Findings("spongiform"), 12, ""),
    ],
)
def test_the_doubt_shown_is_the_one_that_changes_most(answers, mm, doubt):
    assert pivotal_doubt(answers, SUGGESTION, mm and Size.from_mm(mm)) == doubt


@given(st.floats(20, 200), st.floats(0.4, 0.9), st.floats(-0.45, 0.45), st.floats(0.5, 2))
def test_calipers_find_a_tilted_ellipses_axes_even_on_oblong_pixels(radius, flatness, tilt, aspect):
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    points = radius * (np.cos(angles) + 1j * flatness * np.sin(angles)) * np.exp(1j * tilt) + 300 + 300j
    lines = calipers_for(tuple((each.real, each.imag / aspect) for each in points), aspect)
    lengths = [math.hypot(end[0] - start[0], (end[1] - start[1]) * aspect) for start, end in lines]
    assert lengths == pytest.approx([2 * radius, 2 * radius * flatness], rel=0.01)


@given(st.lists(st.floats(0.01, 1), min_size=11, max_size=11))
def test_the_level_shown_is_the_likeliest_and_only_a_cyst_is_anechoic(weights):
    classes = {
        "composition": ("cystic", "spongiform", "mixed", "solid"),
        "echogenicity": ("anechoic", "isoechoic", "hypoechoic"),
        "margin": ("smooth", "lobulated_or_irregular"),
        "foci": ("none", "punctate"),
    }
    heads = {task: {value: weights.pop() for value in values} for task, values in classes.items()}
    suggested = suggest(heads, {}, "test", "wider_than_tall", "")
    assert suggested.level_probabilities[suggested.level] == max(suggested.level_probabilities.values())
    assert (suggested.findings.composition == "cystic") == (suggested.findings.echogenicity == "anechoic")
