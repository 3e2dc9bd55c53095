"""A folder of images and their annotations, in any of the formats, as a data set."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from engine.data.formats.annotations import FORMATS, LISTING_SUFFIXES, MASKS, YOLO, AnnotationFiles, read_listing
from engine.data.formats.marks import Annotation, Mark, is_anatomy, nodule_classes, same_class, which_class
from engine.data.formats.pairing import ImageIndex, is_image, is_mask, stem_of, walk
from engine.data.formats.releases import image_facts, release_in
from engine.data.formats.sidecar import has_sidecar, with_sidecar
from engine.data.formats.yolo import is_yolo
from engine.data.layout import NODULE, Layout
from engine.data.preview import Preview, Question
from engine.data.sample import Dataset, Sample, View, one_each
from engine.data.table.labels import Row, Table
from engine.errors import Problems, UserError, located
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.scan import fit_box

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class _Source:
    """An annotation file, and the image that it is for."""

    format: str
    path: Path
    image: Path | None  # None where it is missing
    annotation: Annotation | None = None  # for XML and JSON, which are read to learn their image


@dataclass(frozen=True)
class _Marked:
    image: Path
    source: Path
    marks: Sequence[Mark]
    bounds: Box


def has_annotations(root: Path) -> bool:
    files = walk(root)
    _, sources = _pair(root, files, files, Problems())
    return any(source.image for source in sources)


def read_folder(root: Path, layout: Layout, preview: Preview, only: Path | None = None) -> Dataset:
    """`only` is one XML or JSON file to read, in place of all that the folder holds."""
    files = walk(root)
    release = release_in(root, files)
    images, sources = _pair(root, files, [only] if only else files, preview.problems)
    if not images:
        raise UserError(f"{root}: it holds no images, no DDTI cases (1.xml, 1_1.jpg, ...) and no labels.csv")
    sources = _in_one_format(sources, root, preview)
    if only and not sources:
        preview.problems.raise_any()
        raise UserError(f"{only}: this is not Pascal VOC, CVAT, labelme or COCO")
    preview.kind = release.name if release else sources[0].format if sources else "images"
    # A release's flaws are not the user's to mend, so they do not stop training.
    flaws = Problems() if release else preview.problems
    marked = _read_marks(sources, AnnotationFiles(layout, preview), root, flaws)
    with located(only or root):
        meanings = _meanings(marked, layout.classes or (release.classes if release else {}), preview)
    facts = image_facts(root, files, images)
    unmarked = [] if only else sorted(set(images) - {source.image for source in sources})
    nodules = [(each, _fitted(each, meanings, flaws)) for each in marked]
    samples = _samples(
        root, [(each, marks) for each, marks in nodules if marks is not None], unmarked, facts, layout, preview
    )
    if release:
        preview.notes += [f"{flaw}; left out" for flaw in flaws.found]
    if has_sidecar(root):
        return with_sidecar(root, samples, {each.image: each.source for each in marked}, preview)
    if sources and unmarked:
        preview.notes.append(f"{root}: {len(unmarked)} images have no annotation, starting with {unmarked[0].name}")
    if not release and (tables := [path.name for path in files if path.suffix.lower() in _TABLE_SUFFIXES]):
        preview.notes.append(
            f"{root}: {tables[0]} was not read; if it is a label table, give it in place of the folder"
        )
    if release:
        return Dataset(samples, release.name, release.credit, release.terms)
    return Dataset(samples, (only or root).resolve().name)


def _pair(root: Path, files: list[Path], wanted: list[Path], problems: Problems) -> tuple[list[Path], list[_Source]]:
    pictures = [path for path in files if is_image(path)]
    masks = {path for path in pictures if is_mask(path, root)}
    if len(masks) == len(pictures):  # a folder that is merely named for its labels
        masks = set()
    images = [path for path in pictures if path not in masks]
    index, sources = ImageIndex(root, images), []
    for path in wanted:
        with _noted(problems):
            sources += _sources_in(path, index, path in masks)
    return images, sources


def _sources_in(path: Path, index: ImageIndex, is_a_mask: bool) -> list[_Source]:
    listing = read_listing(path) if path.suffix.lower() in LISTING_SUFFIXES else None
    with located(path):
        if listing is None:
            if is_a_mask:
                return [_Source(MASKS, path, index.beside(path))]
            image = index.beside(path) if path.suffix.lower() == ".txt" else None
            return [_Source(YOLO, path, image)] if image and is_yolo(path) else []
        sources = []
        for annotation in listing.annotations:
            for own in _by_frame_image(annotation, index, path):
                beside = None if listing.has_many_images else index.beside(path)
                sources.append(_Source(listing.format, path, beside or index.named(own.image, path), own))
        return sources


def _by_frame_image(annotation: Annotation, index: ImageIndex, path: Path) -> list[Annotation]:
    """CVAT's export of a video holds each frame as an image, and not the video."""
    frames = sorted({mark.frame for mark in annotation.marks if mark.frame is not None})
    if not frames or index.named(annotation.image, path):
        return [annotation]
    return [
        Annotation(
            [replace(mark, frame=None) for mark in annotation.marks if mark.frame == frame],
            annotation.size,
            f"frame_{frame:06}.png",
        )
        for frame in frames
    ]


def _in_one_format(sources: list[_Source], root: Path, preview: Preview) -> list[_Source]:
    """A set is often shipped in several. The one that covers the most images is read."""
    covered = Counter(name for name, image in {(each.format, each.image) for each in sources} if image)
    present = [name for name in FORMATS if any(each.format == name for each in sources)]
    chosen = max(present, key=lambda name: covered[name], default="")
    if others := [name for name in present if name != chosen]:
        preview.notes.append(f"{root}: its {chosen} annotations were read, and not its {' or '.join(others)}")
    return [each for each in sources if each.format == chosen]


def _read_marks(sources: list[_Source], files: AnnotationFiles, root: Path, flaws: Problems) -> list[_Marked]:
    by_image: dict[Path, list[_Source]] = {}
    for source in sources:
        if source.image:
            by_image.setdefault(source.image, []).append(source)
        else:
            name = source.annotation.image if source.annotation else ""
            flaws.found.append(f"{source.path}: its image {name} is missing".replace("  ", " "))
    # Masks of glands and of nodules, or of two readers, are told apart only by their folders.
    by_folder = any(len({each.path.parent for each in own}) > 1 for own in by_image.values())
    marked = []
    for image, own in by_image.items():
        with _noted(flaws):
            scan, marks = open_scan(image), []
            for source in own:
                annotation = source.annotation or files.read(source.path, image, scan)
                with located(source.path):
                    annotation.check_size(scan, image)
                folder = source.path.parent.relative_to(root)
                prefix = f"{folder.as_posix()}:" * (by_folder or (source.format == MASKS and is_anatomy(folder.name)))
                fresh = (replace(mark, kind=prefix + mark.kind) for mark in annotation.marks)
                marks += [mark for mark in fresh if mark not in marks]
            marked.append(_Marked(image, own[0].path, marks, scan.bounds))
    return marked


@contextmanager
def _noted(problems: Problems) -> Iterator[None]:
    """For errors that name their file already."""
    try:
        yield
    except UserError as error:
        problems.found.append(str(error))


def _meanings(marked: list[_Marked], chosen: Mapping[str, str], preview: Preview) -> dict[str, str]:
    """Decided for the whole set, since an image that shows only the gland has just one class too."""
    marks = [mark for each in marked for mark in each.marks]
    together = {kind for each in marked if len(kinds := {mark.kind for mark in each.marks}) > 1 for kind in kinds}
    names: dict[str, str] = {}  # each class, to the first that is the same but for JPEG's noise
    for kind, count in Counter(mark.kind for mark in marks).most_common():
        alike = (name for name in names.values() if same_class(name, kind) and not {name, kind} <= together)
        names[kind] = next(alike, kind)
        preview.classes[names[kind]] += count
    meanings = nodule_classes(preview.classes, chosen)
    only_anatomy = not chosen and marks and all(map(is_anatomy, preview.classes))
    if meanings is None or only_anatomy or (marks and not meanings):
        raise preview.ask(Question.CLASSES, which_class(replace(mark, kind=names[mark.kind]) for mark in marks))
    if others := [kind for kind in preview.classes if kind not in meanings]:
        preview.notes.append(f"marks of {', '.join(map(repr, others))} are not nodules, and were passed over")
    return {kind: meanings[name] for kind, name in names.items() if name in meanings}


def _fitted(marked: _Marked, meanings: Mapping[str, str], flaws: Problems) -> list[Mark] | None:
    """The image's nodules. None if one has a bad box, since the rest would then teach a finder that it is not there."""
    with flaws.noted(f"{marked.source}: {marked.image.name}"):
        return [
            replace(
                mark,
                box=fit_box(mark.box, marked.bounds),
                attributes={**mark.attributes, **_outcome(meanings[mark.kind])},
            )
            for mark in marked.marks
            if mark.kind in meanings
        ]
    return None


def _outcome(meaning: str) -> dict[str, str]:
    return {} if meaning == NODULE else {"outcome": meaning}


def _samples(
    root: Path,
    nodules: list[tuple[_Marked, list[Mark]]],
    unmarked: list[Path],
    facts: Mapping[Path, Mapping[str, str]],
    layout: Layout,
    preview: Preview,
) -> list[Sample]:
    """Attributes and facts are read as a table's cells would be."""
    images = [*(each.image for each, _ in nodules), *unmarked]
    ids = _ids(root, images)
    cells = [*(facts[image] for image in images), *(mark.attributes for _, marks in nodules for mark in marks)]
    header = list(dict.fromkeys(name for own in cells for name in own))
    table = Table(header, [[own.get(name, "") for name in header] for own in cells], layout, preview)
    preview.headings = header

    def labelled(name: str, origin: str, own: Mapping[str, str]) -> Sample | None:
        row = Row(table, [own.get(heading, "") for heading in header], origin)
        sample = row.labelled(name)
        preview.problems.found += row.faults
        return None if row.faults else sample

    samples = []
    for each, marks in nodules:
        origin = f"{each.source}: {each.image.name}"
        views = [(View(each.image, mark.box, None, mark.frame or 0, mark.outline),) for mark in marks]
        if not (whole := labelled(ids[each.image], origin, facts[each.image])):
            continue
        if not marks:
            samples.append(replace(whole, views=(View(each.image, None, no_nodule=True),)))
        for sample, mark in zip(one_each(whole, views), marks, strict=False):
            if own := labelled(sample.id, origin, mark.attributes):
                # The frames of a clip are one patient's.
                patient = own.patient or (ids[each.image] if mark.frame is not None else "")
                outcome, extra = own.outcome or sample.outcome, {**sample.extra, **own.extra}
                samples.append(replace(own, views=sample.views, patient=patient, outcome=outcome, extra=extra))
    for image in unmarked:
        if whole := labelled(ids[image], str(image), facts[image]):
            samples.append(replace(whole, views=(View(image, None),)))
    return samples


def _ids(root: Path, images: list[Path]) -> dict[Path, str]:
    """File names where no two are alike, and otherwise paths."""
    for name in (stem_of, lambda image: (image.parent.relative_to(root) / stem_of(image)).as_posix()):
        if len(set((ids := {image: name(image) for image in images}).values())) == len(images):
            return ids
    return {image: image.relative_to(root).as_posix() for image in images}
