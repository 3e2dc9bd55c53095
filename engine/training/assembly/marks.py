"""The caliper network, from made-up crosses, digits and words drawn over real scans that have no calipers."""

import io
import string
from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont
from torch import Tensor
from torch.nn import functional

from engine.assembly.marks import NETWORK, candidates
from engine.imaging.scan import Pixels
from engine.training.assembly.fitting import Twin

_FINE = 3  # crosses are drawn this much larger, so that they fall between pixels too
_CELL = 64
_BATCH = 128
_HIT, _MISS = 2.3, 3.5  # pixels from a cross's centre
_COLOURS = ((255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 160, 0), (255, 40, 40), (255, 0, 255), (70, 130, 255))
_LETTERS = list(string.ascii_letters + string.digits + "ttff44#HTXx%.:/-=")


def train_marks(scans: Iterable[Pixels], steps: int = 3200) -> Twin:
    random = np.random.default_rng(0)
    patches, targets = map(torch.cat, zip(*(_examples(scan, random) for scan in scans), strict=True))
    twin = Twin(NETWORK)

    misses = torch.full((len(patches),), 0.3)  # how wrong the network last was about each

    def loss() -> Tensor:
        chosen = torch.randint(len(patches), (8 * _BATCH,))
        chosen = chosen[torch.multinomial(misses[chosen] + 0.02 + 0.04 * targets[chosen, 0], _BATCH)]
        batch, target = patches[chosen].float(), targets[chosen]
        for dimension, offset in ((3, 1), (2, 2)):
            if random.random() < 0.5:
                batch = batch.flip(dimension)
                target[:, offset] *= -1
        output, real = twin(batch), target[:, 0]
        misses[chosen] = (output[:, 0].detach().sigmoid() - real).abs()
        presence = functional.binary_cross_entropy_with_logits(output[:, 0], real)
        place = functional.smooth_l1_loss(output[:, 1:3], target[:, 1:3], reduction="none", beta=0.2).sum(1)
        slant = functional.binary_cross_entropy_with_logits(output[:, 3], target[:, 3], reduction="none")
        return 2 * presence + (real * (0.5 * place + 0.3 * slant)).mean()

    twin.fit(loss, steps, decay=0.02)
    return twin


def _examples(scan: Pixels, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    image, crosses = _scene(scan, random)
    places, patches = candidates(np.asarray(image))
    offsets = np.array(crosses)[None, :, :2] - (places[:, None] + 0.5)
    nearest = np.linalg.norm(offsets, axis=2).argmin(axis=1)
    offset = offsets[np.arange(len(places)), nearest]
    distance = np.linalg.norm(offset, axis=1)
    targets = np.column_stack([distance < _HIT, offset, np.array(crosses)[nearest, 2]])
    clear = (distance < _HIT) | (distance > _MISS)
    return torch.from_numpy(patches[clear]).half(), torch.from_numpy(targets[clear]).float()


def _scene(scan: Pixels, random: np.random.Generator) -> tuple[Image.Image, list[tuple[float, float, bool]]]:
    image = Image.fromarray(np.clip(scan * random.uniform(0.8, 1.35), 0, 255).astype(np.uint8))
    if random.random() < 0.4:  # other scanners have finer or coarser speckle
        zoom = random.uniform(0.55, 1.15)
        image = image.resize((round(image.width * zoom), round(image.height * zoom)), Image.Resampling.LANCZOS)
    crosses = []
    for top in range(0, image.height - _CELL + 1, _CELL):
        for left in range(0, image.width - _CELL + 1, _CELL):
            white = (int(random.integers(185, 256)),) * 3
            colour = white if random.random() < 0.65 else _COLOURS[random.integers(len(_COLOURS))]
            if (roll := random.random()) < 0.4:
                ink, x, y, slanted = _cross(random)
                crosses.append((left + x, top + y, slanted))
            elif roll < 0.6:
                ink = _clutter(random)
            else:
                continue
            if random.random() < 0.25:
                image.paste((0, 0, 0), (left, top), ink.filter(ImageFilter.MaxFilter(3)))
            image.paste(colour, (left, top), ink)
    if random.random() < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.7)))
    if random.random() < 0.5:
        image.save(saved := io.BytesIO(), "JPEG", quality=int(random.integers(55, 96)))
        image = Image.open(saved)
    return image, crosses or [(-99, -99, False)]


def _cross(random: np.random.Generator) -> tuple[Image.Image, float, float, bool]:
    """A + or ×, solid or hollow, perhaps with its number and the start of its line."""
    fine = Image.new("L", (_CELL * _FINE,) * 2)
    draw, crisp, slanted = ImageDraw.Draw(fine), random.random() < 0.6, bool(random.random() < 0.35)
    arm = random.uniform(3, 9) if random.random() < 0.8 else random.uniform(9, 15)
    stroke = int(random.choice([1, 1, 2, 2, 3] if arm > 5.5 else [1, 1, 1, 2]))
    width = _FINE * stroke if crisp else max(2, _FINE * stroke + int(random.integers(-1, 2)))
    centre = random.integers(24, 40, 2) + (stroke % 2 / 2 if crisp else random.random(2))
    hollow = random.uniform(1.2, 0.45 * arm) if arm > 4.5 and random.random() < 0.3 else 0
    starred = arm > 5 and stroke == 1 and random.random() < 0.08

    def line(angle: float, start: float, end: float, thickness: int) -> None:
        way = np.array([np.cos(angle), np.sin(angle)])
        draw.line([tuple(np.round((centre + way * each) * _FINE - 0.5)) for each in (start, end)], 255, thickness)

    jagged = not (hollow or starred) and random.random() < 0.35  # as simple graphics hardware draws lines
    for eighth in () if jagged else range(0 if starred else int(slanted), 8, 1 if starred else 2):
        line(eighth * np.pi / 4, hollow, arm * (random.uniform(1, 1.15) if eighth % 2 else 1) + slanted, width)
    if random.random() < 0.5:
        angle, dash = random.uniform(0, 2 * np.pi), random.choice([1, 1.5, 2, 4, 30])
        for start in np.arange(random.uniform(0, 6), 24, dash + random.uniform(2, 9)).tolist():
            line(angle, start, min(start + dash, 24), _FINE * int(random.integers(1, 3)))
    if random.random() < 0.5:
        size, corner = random.uniform(10, 22), random.choice([-1, 1], 2)
        place = centre + corner * (arm * random.uniform(0.3, 1.1, 2) + size * np.array([0.25, 0.3]))
        _write(draw, tuple(place), str(random.choice(list("1122334AB"))), size, random)
    ink = fine.reduce(_FINE)
    if jagged:
        strokes, (x, y), reach = Image.new("L", ink.size), centre.astype(int).tolist(), round(arm)
        for dx, dy in ((reach, reach), (reach, -reach)) if slanted else ((reach, 0), (0, reach)):
            ImageDraw.Draw(strokes).line([(x - dx, y - dy), (x + dx, y + dy)], 255, stroke)
        ink, centre = ImageChops.lighter(ink, strokes), np.argwhere(np.asarray(strokes)).mean(axis=0)[::-1] + 0.5
    x, y = centre.tolist()
    return ink, x, y, slanted and not starred


def _clutter(random: np.random.Generator) -> Image.Image:
    """What else a scanner draws: words, digits, dotted lines that cross, a ruler's ticks, an arrow."""
    fine = Image.new("L", (_CELL * _FINE,) * 2)
    draw, width = ImageDraw.Draw(fine), _FINE * int(random.integers(1, 3))
    if (roll := random.random()) < 0.45:
        for row in (18, 44):
            _write(draw, (32, row), "".join(random.choice(_LETTERS, 9)), random.uniform(10, 24), random)
    elif roll < 0.6:
        for place in ((16, 16), (46, 20), (20, 46), (46, 46)):
            _write(draw, place, str(random.choice(list("1244TLRPAB"))), random.uniform(10, 24), random)
    elif roll < 0.85:
        first, dash, gap = (
            random.choice([0, random.uniform(0, np.pi)]),
            random.choice([1, 2, 4, 64]),
            random.uniform(2, 7),
        )
        for angle in (first, first + np.pi / 2 + random.choice([0, random.normal(0, 0.3)])):
            way = np.array([np.cos(angle), np.sin(angle)])
            for start in np.arange(random.uniform(-34, -28), 32, dash + gap).tolist():
                draw.line([tuple((32 + way * each) * _FINE) for each in (start, start + dash)], 255, width)
    else:
        draw.line([(32 * _FINE, 0), (32 * _FINE, _CELL * _FINE)], 255, width)
        for y in range(8 * _FINE, _CELL * _FINE, int(random.integers(10, 40)) * _FINE):
            draw.line([(random.choice([26, 32]) * _FINE, y), (38 * _FINE, y)], 255, width)
    return fine.reduce(_FINE)


def _write(
    draw: ImageDraw.ImageDraw, centre: tuple[float, float], text: str, size: float, random: np.random.Generator
) -> None:
    font, bold = ImageFont.load_default(round(size) * _FINE), int(random.integers(0, 3))
    draw.text((centre[0] * _FINE, centre[1] * _FINE), text, 255, font, "mm", stroke_width=bold)
