"""A model folder's description of itself. Data only: reading it runs no code and loads no torch."""

import hashlib
import math
import re
from pathlib import Path, PureWindowsPath
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from engine.data.groups import SIGNATURE_BITS, SeenImages
from engine.data.sample import LEVEL
from engine.errors import UserError
from engine.files import sha256
from engine.imaging.crop import Preprocessing
from engine.model_folder.bands import Band, LikelihoodRatio
from engine.models.architecture import Architecture
from engine.models.classes import OUTCOME, Classes
from engine.models.encoder_spec import EncoderSpec
from engine.records import Record, Reliability
from engine.tirads import DESCRIPTORS, Level

MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"
METRICS_FILE = "metrics.json"
SEEN_FILE = "seen-images.txt"
SEEN_BY_FINDER_FILE = "seen-by-finder.txt"
ENCODER_PREFIX = "encoder."  # of the tuned encoder's tensors in the weights file
FINDER_PREFIX = "finder."
FAMILIARITY_PREFIX = "familiarity."
RISK_PREFIX = "risk."
CONVENTIONS_PREFIX = "conventions."
FORMAT: Literal[2] = 2
MOST_BYTES = 2**20


class Credit(Record):
    name: str
    credit: str = ""
    terms: str = ""
    labels: str = ""  # whose its feature labels are, as a phrase: "DDTI's radiologists"


class TrainingData(Record):
    """The main data set, whose feature labels the network learned."""

    name: str
    credit: str
    terms: str
    started_from: str  # the data of the model that this one carried on from, if any
    nodules: int
    views: int
    groups: int
    synthetic_only: bool
    class_counts: dict[str, dict[str, int]]
    labels: str = ""
    others: tuple[Credit, ...] = ()  # the further sets, and those of the model that this one carried on from


class FinderSpec(Record):
    channels: int | None = Field(default=None, ge=1, le=100_000)  # of the maps that a format 1 finder reads
    synthetic_only: bool


class ConventionSpec(Record):
    name: str
    labels: str
    quality: dict[str, Reliability]
    screens: tuple[float, ...]  # the width over the height of that set's images

    def has_screen(self, cols: int, rows: int) -> bool:
        """The look of an image tells this scanner from the main one, but says little of a third. This does."""
        return any(math.isclose(cols / rows, screen, rel_tol=0.003) for screen in self.screens)


class RiskSpec(Record):
    """The network with the outcome's head. It is kept whole, so that it outlasts later changes to the other heads."""

    architecture: Architecture
    members: int = Field(ge=1, le=100)
    classes: Classes
    cuts: tuple[float, float]  # the scores that part the bands
    ratios: dict[Band, LikelihoodRatio] = Field(default_factory=dict)
    measured_on: str = ""
    holds_up: bool = False  # on every test set; only then may the app show the band

    def band(self, score: float) -> Band:
        return "low" if score < self.cuts[0] else "high" if score >= self.cuts[1] else "intermediate"

    @model_validator(mode="after")
    def _has_the_head(self) -> Self:
        if self.classes.get(OUTCOME) != ("benign", "malignant"):
            raise ValueError("the risk network has no head for the outcome")
        return self


class Manifest(Record):
    format: Literal[1, 2] = 1
    encoder: EncoderSpec
    preprocessing: Preprocessing
    text_encoder: str
    text_pooling: Literal["mean"] = "mean"
    architecture: Architecture
    members: int = Field(ge=1, le=100)
    classes: Classes
    data: TrainingData
    quality: dict[str, Reliability]
    weights_sha256: str
    finder: FinderSpec | None = None
    familiar_within: float | None = None  # the outlier_score that hardly any training view passed
    risk: RiskSpec | None = None
    conventions: tuple[ConventionSpec, ...] = Field((), max_length=50)

    @model_validator(mode="after")
    def _classes_are_ours(self) -> Self:
        vocabulary: dict[str, set[str]] = {feature: set(values) for feature, values in DESCRIPTORS.items()}
        vocabulary[LEVEL] = set(Level)
        for task, values in self.classes.items():
            if not values or len(set(values) & vocabulary.get(task, set())) != len(values):
                raise ValueError(f"the classes of {task} are not TI-RADS classes")
        return self

    @model_validator(mode="after")
    def _inputs_make_sense(self) -> Self:
        if not (0 < self.preprocessing.side <= 2048 and 0 <= self.preprocessing.context <= 2):
            raise ValueError("the crop's side or context is out of range")
        if min(self.encoder.std) <= 0:
            raise ValueError("the encoder's std is not positive")
        if ".." in (file := PureWindowsPath(self.encoder.file)).parts or file.anchor:
            raise ValueError("the encoder's file is outside its folder")
        return self


def read_seen(folder: Path, file: str = SEEN_FILE) -> SeenImages:
    """The images that trained the model, or chose its checkpoint. A line is a pixel digest, and then a signature."""
    rows = [line.split() for line in (folder / file).read_text(encoding="utf-8").splitlines()]
    signatures = {row[0]: "".join(row[1:]) for row in rows if row}
    if not all(re.fullmatch(f"([0-9a-f]{{{SIGNATURE_BITS // 4}}})?", each) for each in signatures.values()):
        raise UserError(f"{folder / file} is damaged")
    return SeenImages(signatures)


def seen_images(folder: Path, file: str = SEEN_FILE) -> set[str]:
    """Only their pixel digests."""
    return set(read_seen(folder, file).signatures)


def checked_weights(folder: Path, manifest: Manifest) -> Path:
    path = folder / WEIGHTS_FILE
    if not path.is_file():
        raise UserError(f"the model's weights, {path}, are missing")
    if sha256(path) != manifest.weights_sha256:
        raise UserError(f"the model's weights, {path}, are damaged or cut off")
    return path


def read_manifest(folder: Path) -> tuple[Manifest, str]:
    """The manifest, and the model's identity: a hash of it, which holds the hashes of all the weights."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        cause = f"it has no {MANIFEST_FILE}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a model folder: {cause}")
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is over the limit of {MOST_BYTES // 2**20} MB")
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        where = " ".join(".".join(map(str, problem["loc"])).split())[:80]
        if where == "format":
            raise UserError(f"{path} is from a newer release of STN Viewer") from None
        raise UserError(f"{path} is damaged ({where and where + ': '}{problem['msg']})") from None
    digest = hashlib.sha256(manifest.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    return manifest, f"cmcnet-{digest[:12]}"
