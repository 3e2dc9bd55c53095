"""One view of a phantom nodule as a scanner's screen shows it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from engine.data.phantom.anatomy import build_neck
from engine.data.phantom.beam import form_image
from engine.data.phantom.lesion import lay_lesion
from engine.data.phantom.nodule import PhantomNodule
from engine.data.phantom.tissue import COLS, MM_PER_PX, ROWS, Tissue
from engine.imaging.geometry import Box, Plane
from engine.imaging.scale import Region

_LEFT, _TOP = 30, 34
_SCREEN = COLS + 2 * _LEFT, ROWS + 2 * _TOP
REGION = Region(Box(_LEFT, _TOP, _LEFT + COLS, _TOP + ROWS), (MM_PER_PX, MM_PER_PX))


@dataclass(frozen=True)
class PhantomView:
    plane: Plane
    grey: NDArray[np.uint8]
    outline: NDArray[np.float64]  # points (x, y) in pixels

    @property
    def box(self) -> Box:
        x0, y0 = np.rint(self.outline.min(axis=0)).astype(int).tolist()
        width, height = np.rint(np.ptp(self.outline, axis=0)).astype(int).tolist()
        return Box(x0, y0, x0 + width, y0 + height)


def render(nodule: PhantomNodule, plane: Plane) -> PhantomView:
    tissue = Tissue(np.random.default_rng([nodule.seed, list(Plane).index(plane)]))
    centre = build_neck(tissue, nodule, plane)
    outline = (nodule.outline(plane, tissue.random) + centre) / MM_PER_PX + (COLS / 2, 0)
    lay_lesion(tissue, nodule.findings, outline)
    screen = Image.new("L", _SCREEN)
    screen.paste(Image.fromarray(form_image(tissue)), (_LEFT, _TOP))
    _annotate(ImageDraw.Draw(screen), f"{nodule.location} {plane}".upper())
    return PhantomView(plane, np.asarray(screen), outline + np.array([_LEFT, _TOP]))


def _annotate(draw: ImageDraw.ImageDraw, label: str) -> None:
    font = ImageFont.load_default(13)
    draw.text((_LEFT, 9), "SYNTHETIC PHANTOM - NOT A PATIENT", fill=220, font=font)
    draw.text((_LEFT, REGION.box.y1 + 10), label, fill=220, font=font)
    for mm in range(0, int(ROWS * MM_PER_PX) + 1, 5):
        y = _TOP + round(mm / MM_PER_PX)
        draw.line([(REGION.box.x1 + 6, y), (REGION.box.x1 + (9 if mm % 10 else 13), y)], fill=200)
        if mm % 10 == 0:
            draw.text((REGION.box.x1 + 17, y), str(mm // 10), fill=200, font=font, anchor="lm")
