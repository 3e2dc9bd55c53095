"""Any annotation file's marks on an image, whatever its format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import combinations
from pathlib import Path, PurePosixPath

from engine.data.formats.json_formats import read_coco, read_labelme
from engine.data.formats.marks import Annotation, Mark, nodule_classes, read_json, read_xml, which_class
from engine.data.formats.masks import read_mask
from engine.data.formats.xml_formats import read_cvat, read_voc
from engine.data.formats.yolo import class_names, read_yolo
from engine.data.layout import Layout
from engine.data.preview import Preview, Question
from engine.errors import UserError, first_line, located
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import Scan

COCO, CVAT, LABELME, MASKS, VOC, YOLO = FORMATS = ("COCO", "CVAT", "labelme", "masks", "Pascal VOC", "YOLO")
LISTING_SUFFIXES = (".xml", ".json")
_REFERENCE = re.compile(r"(.+\.(?:png|jpe?g|bmp|tiff?|nii|nii\.gz|nrrd|xml|json|txt))(?:#(\d{1,4}))?", re.IGNORECASE)


@dataclass(frozen=True)
class Listing:
    """An XML or JSON file of annotations."""

    format: str
    annotations: Sequence[Annotation]

    @property
    def has_many_images(self) -> bool:
        return self.format in (COCO, CVAT)


def read_listing(path: Path) -> Listing | None:
    """None for sound XML or JSON that is something else."""
    with located(path), _explained():
        if path.suffix.lower() == ".xml":
            root = read_xml(path)
            if root.tag == "annotations":
                return Listing(CVAT, read_cvat(root))
            is_voc = root.tag == "annotation" or root.find("object/bndbox") is not None
            return Listing(VOC, [read_voc(root)]) if is_voc else None
        saved = read_json(path)
        if isinstance(saved, dict) and "shapes" in saved:
            return Listing(LABELME, [read_labelme(saved)])
        is_coco = isinstance(saved, dict) and {"images", "annotations"} <= saved.keys()
        return Listing(COCO, read_coco(saved)) if is_coco else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError) as error:
        raise UserError(f"it is damaged, or lacks a part that its format has ({first_line(error)[:80]})") from None


def names_annotation(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def file_name(text: str) -> str:
    """Of a path that another system wrote, in lower case."""
    return PurePosixPath(text.replace("\\", "/")).name.casefold()


class AnnotationFiles:
    """Reads the files of one data set. A file that many rows cite is parsed once."""

    def __init__(self, layout: Layout, preview: Preview) -> None:
        self._layout, self._preview = layout, preview
        self._by_image = lru_cache(maxsize=8)(_by_image)
        self._yolo_names, self._mask_names = cache(class_names), cache(_nnunet_names)

    def read(self, path: Path, image: Path, scan: Scan) -> Annotation:
        if path.suffix.lower() in LISTING_SUFFIXES:
            annotation = _for_image(self._by_image(path), path, image)
        elif path.suffix.lower() == ".txt":
            names = self._yolo_names(path.parent)
            with located(path):
                annotation = read_yolo(path, scan, names)
        else:
            annotation = read_mask(path, scan, image, self._mask_names(path.parent))
        with located(path):
            annotation.check_size(scan, image)
        return annotation

    def cited(self, text: str, folder: Path, image: Path, frame: int | None, *, every: bool) -> list[Mark]:
        """For a table's cell: a file, with `#2` after it for the second nodule in one that has several."""
        match = _REFERENCE.fullmatch(text)
        assert match
        path, number, scan = folder / match[1].replace("\\", "/"), match[2], open_scan(image)
        marks = self.read(path, image, scan).marks
        self._preview.classes.update(mark.kind for mark in marks)
        with located(path):
            marks = self._nodules(marks, numbered=bool(number))
            marks = [mark for mark in marks if frame is None or mark.frame in (None, frame)]
            if not marks:
                raise UserError("it marks no nodule" + " of the chosen class" * bool(self._layout.classes))
            if len(frames := {mark.frame for mark in marks}) > 1 and not number:
                raise UserError(f"it marks {len(frames)} frames; say which in the row's frame column")
            if len(marks) > 1 and not number and not every:
                raise UserError(f"it marks {len(marks)} nodules; add #1 to #{len(marks)} after its name to choose")
            if number and not 1 <= int(number) <= len(marks):
                raise UserError(f"it has no nodule #{number}")
            return [replace(mark, box=scan.fit(mark.box)) for mark in ([marks[int(number) - 1]] if number else marks)]

    def _nodules(self, marks: Sequence[Mark], *, numbered: bool) -> Sequence[Mark]:
        """A number says which mark is meant, unless one lies inside another, as a nodule does in its gland."""
        apart = not any(a.kind != b.kind and a.box.overlaps(b.box) for a, b in combinations(marks, 2))
        if numbered and apart and not self._layout.classes:
            return marks
        if (chosen := nodule_classes({mark.kind for mark in marks}, self._layout.classes)) is None:
            raise self._preview.ask(Question.CLASSES, which_class(marks))
        return [mark for mark in marks if mark.kind in chosen]


def _by_image(path: Path) -> Mapping[str, list[Annotation]]:
    """By the image's file name. A file for one image has it under "", since the name that it states is often stale."""
    if (listing := read_listing(path)) is None:
        raise UserError(f"{path}: this is not Pascal VOC, CVAT, labelme or COCO")
    found: dict[str, list[Annotation]] = {}
    for annotation in listing.annotations:
        found.setdefault(file_name(annotation.image) if listing.has_many_images else "", []).append(annotation)
    return found


def _for_image(by_image: Mapping[str, list[Annotation]], path: Path, image: Path) -> Annotation:
    found = by_image.get(image.name.casefold()) or by_image.get("", [])
    if len(found) > 1:
        found = [each for each in found if f"/{image.as_posix()}".endswith("/" + each.image.replace("\\", "/"))]
    if len(found) != 1:
        raise UserError(f"{path}: it lists {len(found) or 'no'} images named {image.name}")
    return found[0]


def _nnunet_names(folder: Path) -> dict[int, str]:
    """nnU-Net names a mask's values beside its folder. Its first version put the value first."""
    if not (path := folder.parent / "dataset.json").is_file():
        return {}
    with located(path), _explained():
        pairs = [(str(name), str(value)) for name, value in read_json(path).get("labels", {}).items()]
    return {int(a): b for pair in pairs for a, b in (pair, pair[::-1]) if a.isdecimal()}
