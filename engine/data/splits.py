"""Which nodules train, validate and test: by patient, stratified, seeded, and saved as a table."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.folds import assign_folds
from engine.data.sample import Sample
from engine.data.sheets import read_rows
from engine.data.table import for_spreadsheet
from engine.errors import UserError, located

Indices = NDArray[np.int64]

SPLITS_FILE = "splits.csv"
FEWEST_PATIENTS = 10
TRAIN, VALIDATION, TEST = "train", "validation", "test"
_HOLDOUT_PARTS = (TEST, VALIDATION, *[TRAIN] * 10)


@dataclass(frozen=True)
class Trial:
    """One model's data. With no validation set given, the fitting takes one from `training`."""

    repeat: int
    training: Indices
    validation: Indices
    test: Indices


@dataclass(frozen=True)
class Splits:
    roles: NDArray[np.str_]  # repeats x nodules: train, validation, test, or the number of the fold that tests it

    @property
    def is_holdout(self) -> bool:
        return VALIDATION in self.roles

    @property
    def tested(self) -> Indices:
        return np.flatnonzero(~np.isin(self.roles[0], (TRAIN, VALIDATION)))

    @property
    def trials(self) -> list[Trial]:
        if self.is_holdout:
            return [Trial(0, *(np.flatnonzero(self.roles[0] == role) for role in (TRAIN, VALIDATION, TEST)))]
        return [
            Trial(repeat, np.flatnonzero(roles != name), np.arange(0), np.flatnonzero(roles == name))
            for repeat, roles in enumerate(self.roles)
            for name in sorted(set(roles) - {TRAIN})
        ]

    def without_test(self) -> "Splits":
        """For a run that is given other data to test on."""
        return Splits(np.where(self.roles == TEST, TRAIN, self.roles))

    @property
    def method(self) -> str:
        if self.is_holdout:
            counts = [np.sum(self.roles[0] == role) for role in (TRAIN, VALIDATION, TEST)]
            return "One split by patient: {} nodules to train, {} to validate and {} to test".format(*counts)
        return f"{len(self.roles)} x {len(self.trials) // len(self.roles)}-fold cross-validation by patient"


def make_splits(
    samples: Sequence[Sample], groups: Indices, folds: int | None, repeats: int, seed: int, seen: NDArray[np.bool_]
) -> Splits:
    """10:1:1 without `folds`. What a starting model has `seen` only ever trains."""
    fresh = np.flatnonzero(~seen)
    if (patients := len(set(groups[fresh]))) < (fewest := max(FEWEST_PATIENTS, folds or 0)):
        which = "that the starting model has not seen" if seen.any() else "with labels and usable images"
        raise UserError(f"there are {patients} separate patients {which}; at least {fewest} are needed")
    names = np.array([str(fold + 1) for fold in range(folds)] if folds else _HOLDOUT_PARTS)
    strata = [list(samples[nodule].labels.items()) for nodule in fresh.tolist()]
    roles = np.full((repeats if folds else 1, len(samples)), TRAIN, "U10")
    for repeat, row in enumerate(roles):
        parts = assign_folds(strata, groups[fresh], min(len(names), patients), seed + repeat)
        row[fresh] = names[parts]
    return Splits(roles)


def write_splits(path: Path, samples: Sequence[Sample], splits: Splits) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", *(f"split_{repeat + 1}" for repeat in range(len(splits.roles)))])
        writer.writerows(
            [for_spreadsheet(each.id), *roles] for each, roles in zip(samples, splits.roles.T, strict=True)
        )


def read_splits(path: Path, samples: Sequence[Sample], groups: Indices, seen: NDArray[np.bool_]) -> Splits:
    with located(path):
        (_, header), *rows = read_rows(path, lambda cells: cells[0].lower() == "id")
        saved = {for_spreadsheet(cells[0]): [cell.lower() for cell in cells[1:]] for _, cells in rows}
        by_group: dict[int, Sample] = {}
        for sample, group, was_seen in zip(samples, groups.tolist(), seen, strict=True):
            own = saved.get(for_spreadsheet(sample.id), [])
            if not own or len(own) != len(header) - 1 or not all(r.isdecimal() or r in _HOLDOUT_PARTS for r in own):
                raise UserError(f"{sample.id!r} needs train, validation, test or a fold's number in every column")
            if saved[for_spreadsheet((first := by_group.setdefault(group, sample)).id)] != own:
                raise UserError(f"{first.id!r} and {sample.id!r} share a patient or an image, but are split apart")
            if was_seen and set(own) != {TRAIN}:
                raise UserError(f"the starting model has seen {sample.id!r}, so it can only train")
        splits = Splits(np.array([saved[for_spreadsheet(sample.id)] for sample in samples]).T)
        _check_shape(splits)
        return splits


def _check_shape(splits: Splits) -> None:
    kinds = [set(roles) for roles in splits.roles]
    holdout = kinds == [set(_HOLDOUT_PARTS)]
    folded = all(len(kind - {TRAIN}) > 1 and not kind & {VALIDATION, TEST} for kind in kinds)
    if not (holdout or (folded and len({tuple(roles == TRAIN) for roles in splits.roles}) == 1)):
        raise UserError("give one column of train, validation and test, or columns of two or more folds each")
