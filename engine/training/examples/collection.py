"""A run's data sets, surveyed together so that a patient or image that two of them share stays on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.data.sample import Dataset
from engine.data.splits import FEWEST_PATIENTS, Indices, Splits
from engine.data.survey import Survey, survey_labelled
from engine.tirads import Findings
from engine.training.recipe import Recipe

_FINDER_TESTS_ONE_IN = 6


@dataclass(frozen=True)
class Collection:
    datasets: Sequence[Dataset]
    every: Survey
    sources: Indices  # each nodule's data set

    @classmethod
    def of(cls, datasets: Sequence[Dataset], *, need_boxes: bool, or_boxed: bool) -> "Collection":
        """Ids after the first set's begin with their set's number, such as 2:101."""
        numbered = [
            (replace(sample, id=f"{number + 1}:{sample.id}") if number else sample, number)
            for number, dataset in enumerate(datasets)
            for sample in dataset.samples
        ]
        together = Dataset([sample for sample, _ in numbered], "")
        every = survey_labelled(together, need_boxes=need_boxes, or_boxed=or_boxed)
        sources = {(sample.id, sample.origin): number for sample, number in numbered}
        return cls(datasets, every, np.array([sources[each.id, each.origin] for each in every.samples], np.int64))

    @property
    def described_sets(self) -> list[int]:
        """Those with feature labels. The first is the main one, whose labels the network itself learns."""
        return sorted({int(self.sources[nodule]) for nodule, each in enumerate(self.every.samples) if each.labels})

    def described_in(self, source: int) -> list[int]:
        return [
            nodule for nodule in np.flatnonzero(self.sources == source).tolist() if self.every.samples[nodule].labels
        ]

    def for_classifier(self, *, outcomes: bool) -> tuple[list[int], Survey]:
        """The main set's labelled nodules, and any other with an outcome. Other sets' features are left off."""
        main = set(self.described_in(self.described_sets[0])) if self.described_sets else set()
        chosen = [
            nodule for nodule, each in enumerate(self.every.samples) if nodule in main or (outcomes and each.outcome)
        ]
        found = self.every.only(chosen)
        samples = [
            each if nodule in main else replace(each, findings=Findings(), level=None)
            for nodule, each in zip(chosen, found.samples, strict=True)
        ]
        return chosen, replace(found, samples=samples)

    def finder_learns_from(
        self, found: Survey, splits: Splits | None, seen: NDArray[np.bool_], recipe: Recipe
    ) -> NDArray[np.bool_]:
        """It follows the classifier's holdout split. Of the new patients that are in none, one in six is kept back."""
        groups, random = self.every.groups, np.random.default_rng(recipe.seed)
        split, kept_back = np.zeros((2, len(groups)), bool)
        if splits and splits.is_holdout:
            split = np.isin(groups, found.groups)
            kept_back = split & ~np.isin(groups, found.groups[splits.trials[0].training])
        free = random.permutation(np.unique(groups[~split & ~seen]))
        if len(free) >= FEWEST_PATIENTS:
            kept_back |= np.isin(groups, free[::_FINDER_TESTS_ONE_IN])
        learns = ~kept_back & [
            any(view.box or view.no_nodule for view in sample.views) for sample in self.every.samples
        ]
        by_patient = np.argsort(random.permutation(groups.max() + 1)[groups], kind="stable")
        learns[by_patient[learns[by_patient]][recipe.finder_images :]] = False
        return learns
