"""Suggestions from a model folder. The app and `engine.predict` both come through here."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from engine.data.sample import View, fused_views
from engine.errors import located
from engine.imaging.crop import Frame
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import check_one_nodule
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.inference.decoding import suggest
from engine.inference.loading import load_encoder, load_network
from engine.inference.manifest import read_manifest
from engine.inference.suggestion import Suggestion
from engine.models.cmcnet import Views
from engine.models.device import best_device
from engine.models.hub import DownloadProgress
from engine.tirads import Feature


class Predictor:
    def __init__(self, folder: Path, encoder_weights: Path | None = None, progress: DownloadProgress | None = None):
        self.manifest, self.identity = read_manifest(folder)
        self.device = best_device()
        self.network, tuned = load_network(folder, self.manifest)
        self.network.to(self.device)
        self._encoder = load_encoder(self.manifest, tuned, encoder_weights, progress).to(self.device)
        # While one box is dragged, the images and the other view's vector stay as they are.
        self._frame = lru_cache(maxsize=4)(lambda image, index: Frame(open_scan(image), index))
        self._vector = lru_cache(maxsize=16)(self._describe)

    def predict(self, views: Sequence[View]) -> Suggestion:
        """Raises Unsuitable where the files are sound but no suggestion should be made."""
        if not self.manifest.classes.keys() & set(Feature):
            raise Unsuitable("this model predicts only a level, and a level is never suggested without its features")
        heads = {
            task: dict(zip(self.manifest.classes[task], probabilities[0].tolist(), strict=True))
            for task, probabilities in self.network(self.encode(views)).items()
        }
        boxed = [(view, self._fit(view, view.box)) for view in views if view.box]
        if Feature.SHAPE in heads and any(view.plane is not Plane.LONGITUDINAL for view in self._usable(views)):
            shape, note = None, ""
        elif any(view.plane is not Plane.LONGITUDINAL for view, _ in boxed):
            shape, note = self._shape_from_boxes(boxed)
        else:
            heads.pop(Feature.SHAPE, None)
            shape, note = None, "needs a transverse box"
        return suggest(heads, self.manifest.quality, self.identity, shape, note)

    def encode(self, views: Sequence[View]) -> Views:
        self._check_one_nodule(views)
        used = self._usable(views)
        return Views.of_one(torch.cat([self._vector(view) for view in used]), [view.plane for view in used])

    def _usable(self, views: Sequence[View]) -> list[View]:
        preprocessing = self.manifest.preprocessing
        if not (marked := [view for view in views if view.box or preprocessing.region == "scan"]):
            raise Unsuitable("there is no box around the nodule" if views else "there is no image")
        if not (used := fused_views(marked, transverse_only=preprocessing.views == "transverse")):
            raise Unsuitable("this model reads only the transverse view")
        return used

    def _check_one_nodule(self, views: Sequence[View]) -> None:
        scans = [self._frame(view.image, view.frame).scan for view in views]
        for scan in scans[1:]:
            check_one_nodule(scans[0].identity, scan.identity)
        if self.manifest.data.synthetic_only and not all(scan.synthetic for scan in scans):
            raise Unsuitable("this model has seen only synthetic images, so it says nothing about a patient")

    def _fit(self, view: View, box: Box) -> Box:
        scan = self._frame(view.image, view.frame).scan
        with located(view.image):
            return scan.fit(box)

    def _describe(self, view: View) -> Tensor:
        frame = self._frame(view.image, view.frame)
        box = self._fit(view, view.box) if view.box else frame.area_box
        with located(f"{view.plane} view" if view.plane else view.image.name):
            check_suitable(frame, box)
        return self._encoder.describe(frame, [box])

    def _shape_from_boxes(self, boxed: Sequence[tuple[View, Box]]) -> tuple[str, str]:
        transverse = [(view, box) for view, box in boxed if view.plane is Plane.TRANSVERSE]
        shapes = {self._frame(view.image, view.frame).scan.shape_of(box) for view, box in transverse or boxed}
        return (
            "taller_than_wide" if "taller_than_wide" in shapes else "wider_than_tall",
            "from the transverse box" if transverse else "from the tallest box, as the planes are unknown",
        )
