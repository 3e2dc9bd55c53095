"""Calipers as a scanner burns them in, which most saved thyroid images have."""

import numpy as np
from PIL import Image, ImageDraw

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
