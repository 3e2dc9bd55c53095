"""Suggestions from a model folder. The app and `engine.predict` both come through here."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.data.sample import View, fused_views
from engine.errors import UserError
from engine.imaging.geometry import Plane
from engine.imaging.scan import check_one_nodule
from engine.imaging.suitability import Unsuitable
from engine.inference.decoding import suggest
from engine.inference.finding import Finder
from engine.inference.runtimes.choosing import Opening, Preference
from engine.inference.runtimes.runtime import Floats, Runtime, Stage, Tell
from engine.inference.suggestion import Risk, Suggestion
from engine.inference.viewing import Viewer, check_may_judge
from engine.model_folder.manifest import read_manifest
from engine.threads import worked_ahead
from engine.tirads import Feature, shape_of

_CLOSE_CALL = 0.015


class HeadOutputs(NamedTuple):
    """The heads' outputs for a batch of nodules."""

    embeddings: Floats
    outlier_score: Floats  # of each view
    probabilities: dict[str, Floats]
    risk: Floats | None
    conventions: list[Floats]  # for each of the model's, 1 where it applies

    @property
    def is_close_call(self) -> bool:
        """Whether the error of int8 could have swapped the best two classes of some task."""
        return any(np.diff(np.sort(each)[:, -2:]).min(initial=1) < _CLOSE_CALL for each in self.probabilities.values())


class Predictor:
    def __init__(
        self,
        folder: Path,
        encoder_weights: Path | None = None,
        tell: Tell = lambda _text, _percent: None,
        runtime: Preference | Runtime = "auto",
        *,
        at_once: bool = False,
    ) -> None:
        self.manifest, self.identity = read_manifest(folder)
        opening = Opening(folder, self.manifest, self.identity, encoder_weights, tell, at_once)
        self.runtime = opening.runtime(runtime) if isinstance(runtime, str) else runtime
        self.viewer = Viewer(self.manifest, self.runtime)
        self._exact_viewer: Viewer | None = None
        self._opening_exact = threading.Lock()
        # A format 1 finder's outline touches each side of the box, and so adds nothing to it.
        self._outlines = bool(self.manifest.finder and not self.manifest.finder.channels)
        self._shape = lru_cache(16)(self._shape_in)

    def predict(self, views: Sequence[View], *, rough: bool = False) -> Suggestion:
        """Raises Unsuitable where the files are sound but no suggestion should be made."""
        if not self.manifest.classes.keys() & set(Feature):
            raise Unsuitable("this model predicts only a level, and a level is never suggested without its features")
        judged, limit = self.judge(views, rough=rough), self.manifest.familiar_within
        heads = {
            task: dict(zip(self.manifest.classes[task], probabilities[0].tolist(), strict=True))
            for task, probabilities in judged.probabilities.items()
        }
        boxed = [view for view in views if view.box]
        if Feature.SHAPE in heads and any(view.plane is not Plane.LONGITUDINAL for view in self.usable(views)):
            shape, note = None, ""
        elif any(view.plane is not Plane.LONGITUDINAL for view in boxed):
            shape, note = self._shape_from_boxes(boxed)
        else:
            heads.pop(Feature.SHAPE, None)
            shape, note = None, "needs a transverse box"
        unfamiliar = limit is not None and bool(judged.outlier_score.max() > limit)
        quality, labels = self.manifest.quality, self.manifest.data.labels
        for convention, applies in zip(self.manifest.conventions, judged.conventions, strict=True):
            if applies.item():
                quality, labels = convention.quality, convention.labels
        return suggest(heads, quality, self.identity, shape, note).model_copy(
            update={
                "unfamiliar": unfamiliar,
                "labels": labels,
                "risk": self._risk(judged, unfamiliar),
                "embedding": judged.embeddings[0].astype(float).round(4).tolist(),
            }
        )

    def _risk(self, judged: HeadOutputs, unfamiliar: bool) -> Risk | None:
        if judged.risk is None or not (spec := self.manifest.risk):
            return None
        band = spec.band(score := round(judged.risk.item(), 6))
        return Risk(
            score=score,
            band=band,
            likelihood_ratio=spec.ratios.get(band),
            measured_on=spec.measured_on,
            may_be_shown=spec.holds_up and not unfamiliar,
        )

    def predict_all(self, nodules: Sequence[Sequence[View]]) -> Iterator[Suggestion | UserError]:
        """In batches, where the runtime gains from them."""
        for start in range(0, len(nodules), self.runtime.batch):
            if len(batch := nodules[start : start + self.runtime.batch]) > 1:
                self.viewer.encode([view for sound in worked_ahead(self._sound, batch) for view in sound.result()])
            for views in batch:
                try:
                    yield self.predict(views)
                except UserError as error:
                    yield error

    def judge(self, views: Sequence[View], *, rough: bool = False) -> HeadOutputs:
        used = self.usable(views)
        judged = self._judge_with(self.viewer, used)
        if not rough and judged.is_close_call and (exact := self.exact_viewer()):
            return self._judge_with(exact, used)
        return judged

    def exact_viewer(self) -> Viewer | None:
        """What settles close calls, if the runtime needs that. It is slow to open, so a thread may ask for it early."""
        with self._opening_exact:
            if self.runtime.exact and not self._exact_viewer:
                self._exact_viewer = Viewer(self.manifest, self.runtime.exact(), self.viewer)
            return self._exact_viewer

    def _judge_with(self, viewer: Viewer, used: Sequence[View]) -> HeadOutputs:
        return self.heads(np.array([[each.vector for each in viewer.encode(used)]]), used)

    def heads(self, vectors: Floats, views: Sequence[View]) -> HeadOutputs:
        """`vectors` are nodules x views x width."""
        planes = np.array([[[view.plane is each for each in Plane] for view in views]] * len(vectors), np.float32)
        embeddings, outlier_score, *rest = self.runtime.run(Stage.HEADS, vectors, planes)
        probabilities = {task: rest.pop(0) for task in self.manifest.classes}
        risk = rest.pop(0)[:, 1] if self.manifest.risk else None
        flags, scans = [], [self.viewer.frame(view).scan for view in views]
        for convention in self.manifest.conventions:  # where several apply, the last does
            flags.append(rest.pop(0) * all(convention.has_screen(scan.cols, scan.rows) for scan in scans))
            probabilities = {task: np.where(flags[-1], rest.pop(0), main) for task, main in probabilities.items()}
        return HeadOutputs(embeddings, outlier_score, probabilities, risk, flags)

    def usable(self, views: Sequence[View]) -> list[View]:
        frames, preprocessing = [self.viewer.frame(view) for view in views], self.manifest.preprocessing
        for frame in frames[1:]:
            check_one_nodule(frames[0].scan.identity, frame.scan.identity)
        check_may_judge(frames, synthetic_only=self.manifest.data.synthetic_only)
        if not (marked := [view for view in views if view.box or preprocessing.region == "scan"]):
            raise Unsuitable("there is no box around the nodule" if views else "there is no image")
        if not (used := fused_views(marked, transverse_only=preprocessing.views == "transverse")):
            raise Unsuitable("this model reads only the transverse view")
        return used

    def _sound(self, views: Sequence[View]) -> list[View]:
        with suppress(UserError):  # `predict` raises it again, for that nodule alone
            return [view for view in self.usable(views) if self.viewer.suitable(view)]
        return []

    def _shape_from_boxes(self, boxed: Sequence[View]) -> tuple[str, str]:
        transverse = [view for view in boxed if view.plane is Plane.TRANSVERSE]
        shapes, what = set(map(self._shape, transverse or boxed)), "outline" if self._outlines else "box"
        return (
            "taller_than_wide" if "taller_than_wide" in shapes else "wider_than_tall",
            f"from the transverse {what}" if transverse else f"from the tallest {what}, as the planes are unknown",
        )

    def _shape_in(self, view: View) -> str:
        frame, box = self.viewer.frame(view), self.viewer.box(view)
        if not self._outlines:
            return frame.scan.shape_of(box)
        width, depth = np.ptp(Finder.of(self.manifest, self.runtime).within(frame, box).outline, axis=0)
        return shape_of(width, depth * frame.scan.pixel_aspect)
