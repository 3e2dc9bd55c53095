"""The ACR TI-RADS vocabulary. Descriptors are what is stored; points and the paper's codes are derived."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations
from typing import Self


class Feature(StrEnum):
    COMPOSITION = "composition"
    ECHOGENICITY = "echogenicity"
    SHAPE = "shape"
    MARGIN = "margin"
    FOCI = "foci"


class Location(StrEnum):
    RIGHT = "right"
    ISTHMUS = "isthmus"
    LEFT = "left"

    @property
    def phrase(self) -> str:
        return "isthmus" if self is Location.ISTHMUS else f"{self} lobe"


@dataclass(frozen=True)
class Descriptor:
    value: str
    points: int
    code: int | None  # the paper's class, which is not always the points
    phrase: str
    covers: tuple[str, ...] = ()  # set for a merged class, which stands for any one of these


NO_FOCI = "none"
_FOCI = (
    Descriptor("comet_tail", 0, 0, "large comet-tail artifacts"),
    Descriptor("macro", 1, 1, "macrocalcifications"),
    Descriptor("peripheral", 2, 2, "peripheral calcifications"),
    Descriptor("punctate", 3, 3, "punctate echogenic foci"),
)
FOCUS_KINDS = tuple(focus.value for focus in _FOCI)


def _foci_sets() -> Iterator[Descriptor]:
    for count in range(1, len(_FOCI) + 1):
        for foci in combinations(_FOCI, count):
            yield Descriptor(
                "+".join(focus.value for focus in foci),
                sum(focus.points for focus in foci),
                foci[-1].code,
                " and ".join(focus.phrase for focus in foci),
            )


_VOCABULARY = {
    Feature.COMPOSITION: (
        Descriptor("cystic", 0, 0, "cystic"),
        Descriptor("spongiform", 0, 0, "spongiform"),
        Descriptor("mixed", 1, 1, "mixed cystic and solid"),
        Descriptor("solid", 2, 2, "solid"),
        Descriptor("undetermined", 2, None, "undetermined"),
        Descriptor("cystic_or_spongiform", 0, 0, "cystic or spongiform", ("cystic", "spongiform")),
    ),
    Feature.ECHOGENICITY: (
        Descriptor("anechoic", 0, 0, "anechoic"),
        Descriptor("hyperechoic", 1, 1, "hyperechoic"),
        Descriptor("isoechoic", 1, 1, "isoechoic"),
        Descriptor("hypoechoic", 2, 2, "hypoechoic"),
        Descriptor("very_hypoechoic", 3, 3, "very hypoechoic"),
        Descriptor("undetermined", 1, None, "undetermined"),
        Descriptor("hyperechoic_or_isoechoic", 1, 1, "hyperechoic or isoechoic", ("hyperechoic", "isoechoic")),
    ),
    Feature.SHAPE: (
        Descriptor("wider_than_tall", 0, 0, "wider-than-tall"),
        Descriptor("taller_than_wide", 3, 3, "taller-than-wide"),
    ),
    Feature.MARGIN: (
        Descriptor("smooth", 0, 0, "smooth"),
        Descriptor("ill_defined", 0, 1, "ill-defined"),
        Descriptor("lobulated_or_irregular", 2, 2, "lobulated or irregular"),
        Descriptor("extrathyroidal", 3, 3, "extra-thyroidal extension"),
        Descriptor("undetermined", 0, None, "undetermined"),
        Descriptor("smooth_or_ill_defined", 0, None, "smooth or ill-defined", ("smooth", "ill_defined")),
    ),
    Feature.FOCI: (
        Descriptor(NO_FOCI, 0, 0, "no echogenic foci"),
        *_foci_sets(),
        Descriptor(
            "none_or_comet_tail", 0, 0, "no echogenic foci or large comet-tail artifacts", (NO_FOCI, "comet_tail")
        ),
        Descriptor(
            "punctate_or_macro_and_peripheral",
            3,
            None,
            "punctate echogenic foci or both macrocalcifications and peripheral calcifications",
            ("punctate", "macro+peripheral"),
        ),
    ),
}
DESCRIPTORS = {feature: {entry.value: entry for entry in entries} for feature, entries in _VOCABULARY.items()}


def choices(feature: Feature) -> tuple[str, ...]:
    """What a reader picks from: no merged classes, and foci one kind at a time."""
    return tuple(value for value, entry in DESCRIPTORS[feature].items() if not entry.covers and "+" not in value)


def meanings(feature: Feature, value: str) -> frozenset[str]:
    """The exact descriptors that a value may stand for."""
    return frozenset(DESCRIPTORS[feature][value].covers or (value,))


def join_foci(kinds: Iterable[str]) -> str:
    return "+".join(sorted(set(kinds), key=FOCUS_KINDS.index)) or NO_FOCI


def parts(value: str) -> list[str]:
    """The kinds in a set of foci. Any other value is its own single part."""
    return value.split("+")


@dataclass(frozen=True)
class Findings:
    """The five features of one nodule. None is "not labelled"."""

    composition: str | None = None
    echogenicity: str | None = None
    shape: str | None = None
    margin: str | None = None
    foci: str | None = None

    def __post_init__(self) -> None:
        for feature, value in self.known().items():
            if value not in DESCRIPTORS[feature]:
                raise ValueError(f"{value!r} is not a descriptor of {feature}")

    def __getitem__(self, feature: Feature) -> str | None:
        return getattr(self, feature)

    def known(self) -> dict[Feature, str]:
        return {feature: value for feature in Feature if (value := self[feature]) is not None}

    def changed(self, feature: Feature, value: str | None) -> Self:
        return replace(self, **{feature.value: value})

    def fits(self, other: "Findings") -> bool:
        """Whether both could describe the same nodule."""
        return all(
            (theirs := other[feature]) is None or meanings(feature, value) & meanings(feature, theirs)
            for feature, value in self.known().items()
        )
