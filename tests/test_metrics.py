import numpy as np
import pytest
from sklearn import metrics

from engine.evaluation.metrics import measure

CLASSES = ("smooth", "ill_defined", "lobulated_or_irregular")


def measured(probabilities, truth, groups=None):
    labels = [{"margin": CLASSES[each]} for each in truth]
    groups = np.arange(len(truth)) if groups is None else groups
    return measure({"margin": np.array(probabilities)[None]}, {"margin": CLASSES}, labels, groups, "test")


def guesses(skill, seed=0):
    truth = np.random.default_rng(0).choice(3, 200, p=[0.6, 0.3, 0.1])
    return np.random.default_rng(seed + 1).dirichlet([1] * 3, 200) * (1 - skill) + np.eye(3)[truth] * skill, truth


def test_metrics_agree_with_scikit_learn():
    probabilities, truth = guesses(0.25)
    # What is scored is what is shown: the likelier level first, and the first two classes give the same one.
    said = np.where(probabilities[:, 2] > 0.5, 2, probabilities[:, :2].argmax(axis=1))
    ours = measured(probabilities, truth).report.tasks["margin"]
    for name, theirs in {
        "kappa": metrics.cohen_kappa_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "f1": metrics.f1_score(truth, said, average="macro"),
        "weighted_f1": metrics.f1_score(truth, said, average="weighted"),
        "accuracy": metrics.accuracy_score(truth, said),
    }.items():
        assert ours.metrics[name].value == pytest.approx(theirs, abs=1e-4)
        assert ours.metrics[name].interval[0] < theirs < ours.metrics[name].interval[1]
    assert ours.confusion == metrics.confusion_matrix(truth, said).tolist()


def test_calibration_error_by_hand():
    probabilities = [[0.95, 0.05, 0], [0.95, 0.05, 0], [0.55, 0.45, 0], [0.55, 0.45, 0]]
    assert measured(probabilities, [0, 1, 0, 0]).report.mean["calibration_error"].value == pytest.approx(0.45)


def test_copies_of_a_patients_nodule_do_not_narrow_the_interval():
    probabilities, truth = guesses(0.25)
    copied = measured(np.tile(probabilities, (4, 1)), np.tile(truth, 4), np.tile(np.arange(200), 4))
    assert copied.report.mean["kappa"] == measured(probabilities, truth).report.mean["kappa"]


def test_differences_are_paired():
    weak, strong = measured(*guesses(0.1)), measured(*guesses(0.4))
    assert weak.minus(weak, "kappa").interval == (0, 0)
    assert strong.minus(weak, "kappa").interval[0] > 0
