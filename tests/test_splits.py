import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.folds import assign_folds
from engine.data.sample import Sample
from engine.data.splits import make_splits, read_splits, write_splits
from engine.errors import UserError
from engine.tirads import Level

SAMPLES = [Sample(f"n{n}", (), "", level=list(Level)[n % 5]) for n in range(600)]
UNSEEN = np.zeros(600, bool)


@given(st.lists(st.tuples(st.integers(0, 25), st.sampled_from("abc")), min_size=1, max_size=80), st.integers(0, 9))
def test_folds_keep_groups_whole_and_none_empty(samples, seed):
    groups = np.array([group for group, _ in samples])
    folds = assign_folds([[label] for _, label in samples], groups, 5, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(set(folds)) == min(5, len(set(groups)))


def test_folds_spread_a_rare_label_and_follow_the_seed():
    labels = [["rare"]] * 5 + [["common"]] * 45
    first, again, other = (assign_folds(labels, np.arange(50), 5, seed).tolist() for seed in (1, 1, 2))
    assert sorted(first[:5]) == [0, 1, 2, 3, 4]
    assert first == again != other


def test_ten_to_one_to_one_by_level():
    (trial,) = make_splits(SAMPLES, np.arange(600), None, 5, 0, UNSEEN).trials
    assert [len(part) for part in (trial.training, trial.validation, trial.test)] == [500, 50, 50]
    assert np.bincount(trial.test % 5).tolist() == [10] * 5


def test_each_repeat_tests_every_nodule_once_but_none_that_a_starting_model_saw():
    splits = make_splits(SAMPLES, np.arange(600) // 2, 4, 2, 0, np.arange(600) < 100)
    assert sorted(np.concatenate([trial.test for trial in splits.trials])) == sorted([*range(100, 600)] * 2)
    assert all(set(trial.training) == set(range(600)) - set(trial.test) for trial in splits.trials)


@pytest.mark.parametrize("folds", [None, 3])
def test_a_saved_split_reads_back_unless_it_would_leak(tmp_path, folds):
    splits = make_splits(SAMPLES, np.arange(600), folds, 2, 0, UNSEEN)
    write_splits(path := tmp_path / "splits.csv", SAMPLES, splits)
    assert np.array_equal(read_splits(path, SAMPLES[::-1], np.arange(600), UNSEEN).roles, splits.roles[:, ::-1])
    with pytest.raises(UserError, match="split apart"):
        read_splits(path, SAMPLES, np.arange(600) // 2, UNSEEN)
    with pytest.raises(UserError, match="starting model has seen"):
        read_splits(path, SAMPLES, np.arange(600), ~UNSEEN)
