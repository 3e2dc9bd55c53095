"""One pass over a data set's images, before any slow work: what is wrong, what is usable, and what belongs together."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from engine.data.groups import SeenImages, fingerprint, group_samples, lookalikes, signature
from engine.data.sample import Dataset, Sample, View
from engine.errors import Problems, UserError, located
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import Pixels, check_one_nodule
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.progress import progress
from engine.threads import worked_ahead
from engine.tirads import score

MOST_NODULES = 20_000


@dataclass(frozen=True)
class Survey:
    samples: list[Sample]  # the usable ones, each with only its usable views
    groups: NDArray[np.int64]
    digests: list[list[str]]  # of each view's pixels
    signatures: list[list[str]]  # of each view's look
    lookalikes: list[tuple[int, int]]  # samples that share an image or a near copy
    left_out: list[str]
    synthetic_only: bool

    def only(self, kept: Sequence[int]) -> "Survey":
        """Groups keep their numbers."""
        places = {old: new for new, old in enumerate(kept)}
        return replace(
            self,
            samples=[self.samples[each] for each in kept],
            groups=self.groups[np.array(kept, int)],
            digests=[self.digests[each] for each in kept],
            signatures=[self.signatures[each] for each in kept],
            lookalikes=[(places[a], places[b]) for a, b in self.lookalikes if a in places and b in places],
        )

    def shares_group_with(self, seen: SeenImages) -> NDArray[np.bool_]:
        """Which nodules have one of these images, or a patient or image in common with one that has."""
        views = zip(self.digests, self.signatures, strict=True)
        direct = np.array([any(map(seen.holds, *own)) for own in views], bool)
        return np.isin(self.groups, self.groups[direct])

    def as_seen(self) -> SeenImages:
        return SeenImages(dict(zip(chain(*self.digests), chain(*self.signatures), strict=True)))


def pixel_digest(rgb: Pixels) -> str:
    return hashlib.sha256(rgb.tobytes()).hexdigest()[:16]


def survey(samples: Sequence[Sample], problems: Problems, *, need_boxes: bool = True) -> Survey:
    if len(samples) > MOST_NODULES:
        raise UserError(f"there are {len(samples)} nodules; the limit is {MOST_NODULES}")
    open_frame = lru_cache(maxsize=4)(lambda image, index: Frame(open_scan(image), index))
    usable: list[Sample] = []
    prints: list[NDArray[np.int8]] = []
    keys, digests, signatures, owners, left_out = [], [], [], [], []
    synthetic_only = True
    opening = worked_ahead(lambda sample: {view: open_frame(view.image, view.frame) for view in sample.views}, samples)
    for sample, frames in zip(progress("Checking images", samples), opening, strict=True):
        with problems.noted(sample.origin):
            try:
                views, used = zip(*_usable_views(sample, frames.result(), need_boxes), strict=True)
            except Unsuitable as reason:
                left_out.append(f"{sample.origin}: {reason}; left out")
                continue
            digests.append([pixel_digest(frame.rgb) for frame in used])
            keys.append([*digests[-1], *_patient_keys(sample, used)])
            prints += map(fingerprint, used)
            signatures.append([signature(each) for each in prints[-len(used) :]])
            owners += [len(usable)] * len(used)
            synthetic_only &= all(frame.scan.synthetic for frame in used)
            usable.append(replace(sample, views=views))
    alike = lookalikes(prints, owners)
    return Survey(usable, group_samples(keys, alike), digests, signatures, alike, left_out, synthetic_only)


def survey_labelled(dataset: Dataset, *, need_boxes: bool = True, or_boxed: bool = False) -> Survey:
    """Of the nodules that have a label or an outcome. Bad rows raise, all at once."""
    wanted = [
        each
        for each in dataset.samples
        if each.labels or each.outcome or (or_boxed and any(view.box or view.no_nodule for view in each.views))
    ]
    problems = Problems()
    found = survey(wanted, problems, need_boxes=need_boxes)
    problems.raise_any()
    return found


def _usable_views(sample: Sample, frames: dict[View, Frame], need_boxes: bool) -> list[tuple[View, Frame]]:
    if conflict := score(sample.findings).conflict:
        raise UserError(conflict)
    views = []
    for view, frame in frames.items():
        check_one_nodule(frames[sample.views[0]].scan.identity, frame.scan.identity)
        with located(view.image.name):
            box = view.box and frame.scan.fit(view.box)
            only_for_the_finder = view.no_nodule and not (sample.labels or sample.outcome)
            if box or only_for_the_finder or not need_boxes:
                check_suitable(frame, box or frame.area_box)
                views.append((replace(view, box=box), frame))
    if not views:
        raise Unsuitable("it has no box" if frames else "it has no boxed image")
    return views


def _patient_keys(sample: Sample, frames: Sequence[Frame]) -> list[Hashable]:
    links = [("patient", sample.patient.casefold())]
    for frame in frames:
        links += [("id", frame.scan.identity.patient_id), ("study", frame.scan.identity.study_uid)]
    return [link for link in links if link[1]]
