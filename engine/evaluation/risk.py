"""How well a model's risk score and its suggested ACR points tell malignant nodules from benign ones."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from engine.evaluation.metrics import Estimate, Floats, resampling_weights
from engine.inference.suggestion import Suggestion
from engine.model_folder.bands import Band, LikelihoodRatio
from engine.records import Record
from engine.tirads import Level

FEWEST_OF_EACH = 10  # outcomes, below which there are no figures
_LEAST_AUC = 0.7  # at the low end of its interval


class OutcomeFigures(Record):
    benign: int
    malignant: int
    finders_boxes: bool  # False where the data's own were used
    points_auc: Estimate
    cancers_called_low: Estimate  # TR1 or TR2
    risk_auc: Estimate | None = None
    ratios: dict[Band, LikelihoodRatio] | None = None

    @property
    def holds_up(self) -> bool:
        """The score ranks well, and the outer bands each move the odds the right way."""
        if not (self.risk_auc and self.ratios):
            return False
        parted = self.ratios["low"].interval[1] < 1 < self.ratios["high"].interval[0]
        return self.risk_auc.interval[0] >= _LEAST_AUC and parted


def measure_risk(
    suggestions: Sequence[Suggestion], malignant: NDArray[np.bool_], groups: NDArray[np.int64], *, finders_boxes: bool
) -> OutcomeFigures | None:
    """Intervals come from resampling whole groups."""
    if min(malignant.sum(), (~malignant).sum()) < FEWEST_OF_EACH:
        return None
    by_group, columns = resampling_weights(groups)
    cancers, others = by_group[:, columns] * malignant, by_group[:, columns] * ~malignant
    low = [each.level in (Level.TR1, Level.TR2) for each in suggestions]
    risks, ratios = [each.risk for each in suggestions if each.risk], {}
    for band in get_args(Band) if risks else ():
        # Half a case is added, so that an empty band has a finite ratio.
        top, bottom = ((own @ [r.band == band for r in risks] + 0.5) / (own.sum(1) + 1) for own in (cancers, others))
        ratios[band] = LikelihoodRatio(**Estimate.of(top / bottom).model_dump())
    return OutcomeFigures(
        benign=(~malignant).sum(),
        malignant=malignant.sum(),
        finders_boxes=finders_boxes,
        points_auc=_auc([each.points for each in suggestions], cancers, others),
        cancers_called_low=Estimate.of(cancers @ low / np.maximum(cancers.sum(axis=1), 1)),
        risk_auc=_auc([each.score for each in risks], cancers, others) if risks else None,
        ratios=ratios or None,
    )


def _auc(scores: Sequence[float], cancers: Floats, others: Floats) -> Estimate:
    """The chance that a cancer outscores another nodule, with a tie as a half. The weights are draws x nodules."""
    order = np.argsort(scores)
    below = np.pad(others[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    first, last = (np.searchsorted(np.sort(scores), scores, side) for side in ("left", "right"))
    wins = (cancers * (below[:, first] + below[:, last]) / 2).sum(axis=1)
    return Estimate.of(wins / np.maximum(cancers.sum(axis=1) * others.sum(axis=1), 1))
