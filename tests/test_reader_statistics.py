"""Agreement and outcome figures, against statsmodels, scikit-learn, SciPy and worked examples."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score, roc_auc_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

from engine.data.layout import Layout
from engine.data.outcome import Outcome
from engine.data.sources import read_dataset
from engine.evaluation.agreement import Rating, measure_agreement
from engine.evaluation.outcomes import Call, acr_call, measure_outcomes
from engine.imaging.geometry import Box
from engine.tirads import Feature, Findings, Size
from engine.tirads.spelling import Numbers


def close(value):
    return pytest.approx(value, abs=1e-4)


def rating_of(sample, reader=""):
    return Rating(sample.id, reader, sample.patient, sample.findings, sample.size)


def test_nine_readers_agree_as_other_libraries_say(real_data):
    layout = Layout(numbers=Numbers.POINTS)
    readers = [read_dataset(real_data / f"acr-labels/reader-{number}.csv", layout).samples for number in range(9)]
    cases = [[rating_of(each, str(number)) for number, each in enumerate(own)] for own in zip(*readers, strict=True)]
    found = measure_agreement(rating for own in cases for rating in own)
    assert (found.cases, found.readers) == (99, 9)

    def fleiss(answer):
        return close(fleiss_kappa(aggregate_raters([[answer(rating) for rating in own] for own in cases])[0]))

    for feature in set(Feature) - {Feature.FOCI}:
        assert found.features[feature].kappa.value == fleiss(lambda rating, feature=feature: rating.findings[feature])
    for kind, figures in found.foci.items():
        assert figures.kappa.value == fleiss(lambda rating, kind=kind: kind in rating.findings.foci)
    assert found.fna.kappa.value == fleiss(lambda rating: rating.fna)
    # Over every ordered pair of readers, Cohen's weighted kappa is Fleiss's.
    pairs = [(first.acr_level.value, second.acr_level.value) for own in cases for first, second in permutations(own, 2)]
    assert found.level.kappa.value == close(cohen_kappa_score(*zip(*pairs, strict=True), weights="quadratic"))
    low, high = found.level.kappa.interval
    assert low < found.level.kappa.value < high < low + 0.3


def test_published_outcomes_as_other_libraries_say(real_data):
    samples = read_dataset(real_data / "acr-labels/nodules.csv").samples
    calls = [acr_call(rating_of(sample), sample.outcome) for sample in samples]
    found, cancers, advised = measure_outcomes(calls), [call.malignant for call in calls], [call.fna for call in calls]
    assert (found.cases, found.malignant, list(found.by_level)) == (1428, 152, ["TR1", "TR2", "TR3", "TR4", "TR5"])
    assert found.auc.value == close(roc_auc_score(cancers, [call.score for call in calls]))
    assert found.sensitivity.rate.value == close(recall_score(cancers, advised))
    assert found.specificity.rate.value == close(recall_score(cancers, advised, pos_label=False))
    assert found.ppv.rate.value == close(precision_score(cancers, advised))
    assert found.npv.rate.value == close(precision_score(cancers, advised, pos_label=False))
    assert found.biopsies_avoided.count == advised.count(False)
    worst = found.by_level["TR5"]
    assert worst.rate.interval == pytest.approx(proportion_confint(worst.count, worst.of), abs=0.01)


def test_ac1_stays_high_where_one_answer_is_rare():
    """Gwet's example of kappa's paradox (2008): 118 agreements, and 5 and 2 disagreements, in 125."""
    wide, tall = Findings(shape="wider_than_tall"), Findings(shape="taller_than_wide")
    pairs = [(wide, wide)] * 118 + [(wide, tall)] * 5 + [(tall, wide)] * 2
    ratings = [Rating(case, str(reader), findings=own[reader]) for case, own in enumerate(pairs) for reader in (0, 1)]
    found = measure_agreement(ratings).features[Feature.SHAPE]
    assert (found.observed.value, found.kappa.value, found.ac1.value) == close((0.944, -0.0288, 0.9408))


def test_merged_classes_single_reads_and_undefined_figures():
    answers = [(1, "a", "cystic"), (1, "b", "cystic_or_spongiform"), (2, "a", "spongiform"), (2, "c", "cystic")]
    found = measure_agreement(
        Rating(case, who, findings=Findings(value)) for case, who, value in [*answers, (3, "d", "solid")]
    )
    composition = found.features[Feature.COMPOSITION]
    assert (found.cases, found.readers, composition.observed.value, composition.kappa) == (2, 3, 1, None)
    assert (found.features[Feature.MARGIN].cases, found.sizes.icc, found.box_iou.mean) == (0, None, None)
    assert (measure_agreement([]).cases, measure_outcomes([]).auc) == (0, None)


def test_sizes_boxes_and_outlines():
    random = np.random.default_rng(0)
    tenths = random.integers(80, 300, (30, 1)) + random.integers(-20, 20, (30, 2))
    square = np.array([(0, 0), (20, 0), (20, 20), (0, 20)])
    ratings = [
        Rating(
            case,
            str(reader),
            size=Size(int(size)),
            boxes={"a": Box(0, 0, 20, 20).shifted(10 * reader, 0), reader: Box(0, 0, 5, 5)},
            outlines={"a": (square + np.array([10 * reader, 0])).tolist()},
        )
        for (case, reader), size in np.ndenumerate(tenths)
    ]
    found, gaps, f = measure_agreement(ratings), np.diff(tenths) / 10, stats.f_oneway(*tenths).statistic
    assert found.sizes.icc.value == close((f - 1) / (f + 1))
    assert found.sizes.mean_difference_mm.value == close(np.abs(gaps).mean())
    assert found.sizes.limit_mm.value == close(1.96 * np.sqrt(np.mean(gaps**2)))
    assert (found.box_iou.mean.value, found.outline_dice.mean.value) == close((1 / 3, 0.5))


def test_copies_of_a_patients_nodule_do_not_narrow_an_interval():
    random = np.random.default_rng(0)
    calls = [
        Call(list(Outcome)[each % 2], each, score=random.normal(each % 2), fna=bool(random.random() < 0.7))
        for each in range(60)
    ]
    once, copied = measure_outcomes(calls), measure_outcomes(calls * 5)
    assert (copied.auc, copied.sensitivity.rate) == (once.auc, once.sensitivity.rate)
    strangers = measure_outcomes(replace(call, patient="") for call in calls * 5)
    assert np.ptp(strangers.auc.interval) < 0.6 * np.ptp(once.auc.interval)


def test_no_cancer_in_a_few_nodules_is_not_certainty():
    (share,) = measure_outcomes([Call(Outcome.BENIGN, level="TR1")] * 10).by_level.values()
    assert share.rate.interval == close(proportion_confint(0, 10, method="wilson"))
