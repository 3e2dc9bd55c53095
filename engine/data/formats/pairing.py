"""Which files in a folder are images, and which image each annotation file is for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from engine.data.formats.annotations import file_name
from engine.errors import UserError
from engine.imaging.formats.files import has_dicom_signature

MOST_FILES = 200_000
_IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|bmp|tiff?|dcm|dicom|avi|mp4|mov|nii|nii\.gz|nrrd)$", re.IGNORECASE)
_MASK_WORD = re.compile(r"masks?|labels?|gts?|groundtruths?|truths?|segs?|segmentations?(class|object)?|annotations?")
_IMAGE_WORD = re.compile(r"(jpeg|png)?(images?|imgs?)|originals?|raw|ground")


def walk(root: Path) -> list[Path]:
    """Every file under a folder, but for hidden ones and what macOS adds to a zip."""
    files: list[Path] = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += (Path(folder, name) for name in names if not name.startswith("."))
        if len(files) > MOST_FILES:
            raise UserError(f"{root}: it is over the limit of {MOST_FILES} files")
    return sorted(files)


def is_image(path: Path) -> bool:
    if _IMAGE_SUFFIX.search(path.name):
        return True
    if path.name.upper() == "DICOMDIR" or path.suffix[1:].isalpha() or not path.is_file():
        return False
    with path.open("rb") as file:
        return has_dicom_signature(file.read(132))


def stem_of(path: Path) -> str:
    return (
        _IMAGE_SUFFIX.sub("", path.name) if _IMAGE_SUFFIX.search(path.name) else re.sub(r"\.[a-zA-Z]+$", "", path.name)
    )


def _words(name: str) -> list[str]:
    name = re.sub(r"^(images|labels)(T[rs])$", r"\1 \2", name)  # nnU-Net's
    return re.findall(r"\d+|[^\W\d_]+", name.casefold())


def _telling(words: list[str]) -> tuple[str, ...]:
    """Without the words that only say whether a file is an image or its annotation."""
    return tuple(word for word in words if not _MASK_WORD.fullmatch(word) and not _IMAGE_WORD.fullmatch(word))


def is_mask(path: Path, root: Path) -> bool:
    """By its name, or else by the nearest folder that says."""
    for name in (stem_of(path), *reversed(path.relative_to(root).parent.parts)):
        words = _words(name)
        masks, images = any(map(_MASK_WORD.fullmatch, words)), any(map(_IMAGE_WORD.fullmatch, words))
        if name == stem_of(path) and not masks:
            continue  # a mask is often named after its image: masks/img_1.png
        if masks or images:
            return masks and (not images or name == stem_of(path) or "ground" in words)
    return False


class ImageIndex:
    def __init__(self, root: Path, images: list[Path]) -> None:
        self._root, self._images = root, set(images)
        self._one_folder = len({image.parent for image in images}) == 1
        self._by_stem: dict[tuple[str, ...], list[Path]] = {}
        self._by_name: dict[str, list[Path]] = {}
        for image in images:
            stem = (
                stem_of(image).removesuffix("_0000")
                if image.parent.name in ("imagesTr", "imagesTs")
                else stem_of(image)
            )
            self._by_stem.setdefault(_telling(_words(stem)), []).append(image)
            self._by_name.setdefault(image.name.casefold(), []).append(image)

    def _place(self, path: Path) -> set[str]:
        return {word for part in path.relative_to(self._root).parent.parts for word in _telling(_words(part))}

    def _stems(self, path: Path) -> Iterator[tuple[str, ...]]:
        words = _words(stem_of(path))
        yield _telling(words)
        if len(words) > 2 and _MASK_WORD.fullmatch(words[-2]):  # a second mask: 12_mask_1.png
            yield _telling(words[:-1])

    def beside(self, path: Path) -> Path | None:
        """The image that a file is named after: test-mask/7.png goes with test-image/7.jpg, and never trainval's."""
        place = self._place(path)
        for stem in self._stems(path):
            named = [(image, self._place(image)) for image in self._by_stem.get(stem, ())]
            alike = [image for image, own in named if own == place]
            nested = [image for image, own in named if own <= place or place <= own or self._one_folder]
            if found := alike or nested:
                return _only([image for image in found if stem_of(image) == stem_of(path)] or found, path.name)
        return None

    def named(self, name: str, source: Path) -> Path | None:
        """The image that a file names. Of several, the one whose folders the file's own path mentions."""
        name = name.replace("\\", "/")
        if (direct := Path(os.path.normpath(source.parent / name))) in self._images:
            return direct
        found = self._by_name.get(file_name(name), [])
        if "/" in name.strip("./"):
            found = [image for image in found if f"/{image.as_posix()}".endswith(f"/{name.lstrip('./')}")] or found
        mentioned = self._place(source) | set(_words(source.stem))
        nearest = min((len(self._place(image) - mentioned) for image in found), default=0)
        return _only([image for image in found if len(self._place(image) - mentioned) == nearest], name)


def _only(images: list[Path], name: str) -> Path | None:
    if len(images) > 1:
        raise UserError(f"{name} could be for {images[0]} or {images[1]}")
    return next(iter(images), None)
