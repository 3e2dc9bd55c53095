"""Calipers as a scanner burns them in, which most saved thyroid images have."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from engine.imaging.geometry import Box


def with_calipers(image: Image.Image, box: Box, random: np.random.Generator) -> Image.Image:
    """Four white crosses, near the ends of the nodule's two axes."""
    draw, arm = ImageDraw.Draw(image := image.copy()), max(3, round(image.height / random.uniform(60, 110)))
    for angle in random.normal(0, 0.2) + np.arange(4) * np.pi / 2:
        x, y = box.centre + np.array([box.width * np.cos(angle), box.height * np.sin(angle)]) / 2
        strokes = ((arm, 0), (0, arm)) if random.random() < 0.5 else ((arm, arm), (arm, -arm))
        for dx, dy in strokes:
            draw.line([(x - dx, y - dy), (x + dx, y + dy)], fill="white", width=max(1, arm // 5))
    return image


def with_any_calipers(image: Image.Image, box: Box, scan_depth: float, random: np.random.Generator) -> Image.Image:
    """One or two pairs in a random maker's style, some numbered and some joined by dots. `scan_depth` is in pixels."""
    draw = ImageDraw.Draw(image := image.copy())
    arm = max(2, scan_depth / random.uniform(42, 90))
    width, grey = max(1, round(arm / random.uniform(3, 6))), int(random.uniform(190, 256))
    radii = np.array([box.width, box.height]) / 2 * random.uniform(0.75, 1.02)
    tilt, dotted, numbered = random.normal(0, 0.25), random.random() < 0.5, random.random() < 0.6
    for axis in random.permutation(2)[: 1 if random.random() < 0.25 else 2]:
        reach = radii * (np.cos(tilt + axis * np.pi / 2), np.sin(tilt + axis * np.pi / 2))
        strokes = arm * np.array([(1, 0), (0, 1)] if random.random() < 0.75 else [(0.8, 0.8), (0.8, -0.8)])
        for end in (box.centre + reach, box.centre - reach):
            for stroke in strokes:
                draw.line([*(end - stroke).tolist(), *(end + stroke).tolist()], fill=grey, width=width)
        if numbered:
            corner = box.centre + random.choice((-1, 1)) * reach + arm * np.array([random.choice((-2, 0.8)), 0])
            draw.text(corner.tolist(), str(axis + 1), grey, _font(round(2.2 * arm)))
        if dotted:
            for along in np.linspace(-1, 1, 2 + int(2 * np.hypot(*reach) / (arm * random.uniform(0.8, 2)))):
                x, y = np.rint(box.centre + along * reach).tolist()
                draw.rectangle((x, y, x + width - 1, y + width - 1), fill=grey)
    return image


_font = lru_cache(maxsize=64)(ImageFont.load_default)
