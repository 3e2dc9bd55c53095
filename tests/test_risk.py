"""The risk score's figures, and when its band may be shown."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from engine.evaluation.risk import measure_risk
from engine.inference.decoding import suggest
from engine.inference.suggestion import Risk, Suggestion
from engine.model_folder.bands import LikelihoodRatio, band_cuts
from stn_viewer.reading.trust import risk_text

SOLID = {"composition": {"solid": 1.0}, "echogenicity": {"hypoechoic": 1.0}}
CYST = {"composition": {"cystic": 1.0}, "echogenicity": {"anechoic": 1.0}}


def suggestion(score, heads=SOLID, **risk):
    band = "low" if score < 0.3 else "high" if score >= 0.7 else "intermediate"
    plain = suggest(heads, {}, "test", "wider_than_tall", "")
    return plain.model_copy(update={"risk": Risk(score=score, band=band, **risk)})


def figures(scores, malignant):
    return measure_risk(list(map(suggestion, scores)), malignant, np.arange(len(scores)), finders_boxes=False)


def test_the_auc_is_scikit_learns_with_ties_and_only_a_good_score_holds_up():
    random = np.random.default_rng(0)
    malignant = random.random(200) < 0.4
    good, useless = ((random.normal(0.3, 0.2, 200) + lift * malignant).round(1) for lift in (0.4, 0))
    for scores, holds_up in ((good, True), (useless, False)):
        measured = figures(scores, malignant)
        assert measured.risk_auc.value == pytest.approx(roc_auc_score(malignant, scores), abs=1e-4)
        assert measured.holds_up is holds_up
    assert measured.points_auc.value == 0.5


def test_likelihood_ratios_and_missed_cancers_by_hand():
    cancers = [suggestion(0.9)] * 15 + [suggestion(0.1, CYST)] * 4
    others = [suggestion(0.9)] * 3 + [suggestion(0.1)] * 16
    measured = measure_risk(cancers + others, np.arange(38) < 19, np.arange(38), finders_boxes=False)
    assert measured.ratios["high"].value == pytest.approx(15.5 / 3.5, abs=1e-3)
    assert measured.ratios["low"].value == pytest.approx(4.5 / 16.5, abs=1e-3)
    assert measured.cancers_called_low.value == pytest.approx(4 / 19, abs=1e-3)
    assert figures([0.1] * 30, np.arange(30) < 9) is None


def test_the_bands_follow_the_training_sets_share_of_cancers():
    assert (band_cuts(100, 100), band_cuts(100, 400)) == ((0.2, 0.8), (0.0588, 0.5))


def test_the_band_is_shown_with_its_ratio_and_never_as_a_percentage():
    measured = {"likelihood_ratio": LikelihoodRatio(value=3.21, interval=(2.1, 5.04)), "measured_on": "TN3K"}
    text = "Model's risk band: high. Likelihood ratio 3.2 (2.1 to 5), measured on TN3K."
    assert risk_text(suggestion(0.91, may_be_shown=True, **measured)) == text
    assert "high for a suggested TR1" in risk_text(suggestion(0.91, CYST, may_be_shown=True, **measured))
    assert risk_text(suggestion(0.91, **measured)) == ""


def test_a_suggestion_stored_before_there_was_a_risk_still_opens():
    stored = suggestion(0.5).model_dump_json(exclude={"risk", "labels"})
    assert risk_text(Suggestion.model_validate_json(stored)) == ""
