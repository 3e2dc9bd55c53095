"""Suggestions from a model folder. The app and `engine.predict` both come through here."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from engine.data.sample import View
from engine.errors import UserError, first_line, located
from engine.imaging.crop import Frame
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import check_one_nodule
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.inference.decoding import suggest
from engine.inference.manifest import WEIGHTS_FILE, Manifest, read_manifest
from engine.inference.suggestion import Suggestion
from engine.models.cmcnet import CMCNet, Ensemble, Views
from engine.models.device import best_device
from engine.models.encoder import ViewEncoder
from engine.models.hub import DownloadProgress, fetch_weights, sha256
from engine.tirads import Feature


class Predictor:
    def __init__(self, folder: Path, encoder_folder: Path | None = None, progress: DownloadProgress | None = None):
        self.manifest, self.identity = read_manifest(folder)
        self.device = best_device()
        self._network = _load_network(folder / WEIGHTS_FILE, self.manifest).to(self.device)
        weights = fetch_weights(self.manifest.encoder.hub_name, encoder_folder, progress)
        self._encoder = ViewEncoder(self.manifest.encoder, self.manifest.preprocessing, weights).to(self.device)
        # While one box is dragged, the images and the other view's vector stay as they are.
        self._frame = lru_cache(maxsize=4)(lambda image, index: Frame(open_scan(image), index))
        self._vector = lru_cache(maxsize=16)(self._describe)

    def predict(self, views: Sequence[View]) -> Suggestion:
        """Raises Unsuitable where the files are sound but no suggestion should be made."""
        self._check_one_nodule(views)
        boxed = [(view, self._fit(view, view.box)) for view in views if view.box]
        if not boxed:
            raise Unsuitable("there is no box around the nodule")
        vectors = torch.cat([self._vector(view, box) for view, box in boxed])
        planes = [view.plane for view, _ in boxed]
        heads = {
            task: dict(zip(self.manifest.classes[task], probabilities[0].tolist(), strict=True))
            for task, probabilities in self._network(Views.of_one(vectors, planes)).items()
        }
        if all(plane is Plane.LONGITUDINAL for plane in planes):
            heads.pop(Feature.SHAPE, None)
            shape, note = None, "needs a box in the transverse view"
        else:
            shape, note = (None, "") if Feature.SHAPE in heads else self._shape_from_boxes(boxed)
        return suggest(heads, self.manifest.quality, self.identity, shape, note)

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

    def _describe(self, view: View, box: Box) -> Tensor:
        frame = self._frame(view.image, view.frame)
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


def _load_network(weights: Path, manifest: Manifest) -> Ensemble:
    if not weights.is_file():
        raise UserError(f"the model's weights, {weights}, are missing")
    if sha256(weights) != manifest.weights_sha256:
        raise UserError(f"the model's weights, {weights}, are damaged or cut off")
    try:
        members = [CMCNet(manifest.architecture, manifest.classes) for _ in range(manifest.members)]
        network = Ensemble(members, manifest.classes)
        network.load_state_dict(load_file(weights), strict=True)
    except RuntimeError as error:
        raise UserError(f"the model's weights, {weights}, do not fit its manifest ({first_line(error)})") from None
    return network
