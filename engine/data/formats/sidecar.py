"""What an export keeps beside its annotations: the labels, planes and credit that those formats have no place for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from engine.data.layout import Layout
from engine.data.preview import Preview
from engine.data.sample import Dataset, Sample, View
from engine.data.table import table_samples, write_table
from engine.errors import UserError
from engine.files import sha256

_TABLE, _ABOUT = "nodules.csv", "nodules.json"
_SAME_NODULE_IOU = 0.3


class _About(BaseModel):
    name: str
    credit: str
    terms: str
    annotations: dict[str, str]  # each file's SHA-256, which shows whether it has been edited


def write_sidecar(root: Path, dataset: Dataset, annotations: Iterable[Path]) -> None:
    write_table(root / _TABLE, dataset.samples)
    hashes = {path.relative_to(root).as_posix(): sha256(path) for path in annotations}
    about = _About(name=dataset.name, credit=dataset.credit, terms=dataset.terms, annotations=hashes)
    (root / _ABOUT).write_text(about.model_dump_json(indent=1), encoding="utf-8")


def has_sidecar(root: Path) -> bool:
    return (root / _TABLE).is_file() and (root / _ABOUT).is_file()


def with_sidecar(root: Path, found: Sequence[Sample], sources: Mapping[Path, Path], preview: Preview) -> Dataset:
    """The exported nodules, with any edits to their annotations. `sources` has each image's annotation file."""
    try:
        about = _About.model_validate_json((root / _ABOUT).read_bytes())
    except ValidationError as error:
        raise UserError(f"{root / _ABOUT} is damaged ({error.errors()[0]['msg']})") from None
    is_edited = cache(lambda path: about.annotations.get(path.relative_to(root).as_posix()) != sha256(path))
    exported = table_samples(root / _TABLE, Layout(), Preview(preview.problems))
    known = {view.image for sample in exported for view in sample.views}
    edited = {image for image, source in sources.items() if is_edited(source)}
    fresh: dict[Path, list[Sample]] = {}  # what the files say, and no exported nodule has claimed yet
    for sample in found:
        if (image := sample.views[0].image) in edited or image not in known:
            fresh.setdefault(image, []).append(sample)
    patients = {view.image: sample.patient for sample in exported for view in sample.views}
    samples = []
    for sample in exported:
        views = [_as_edited(view, fresh.get(view.image, [])) if view.image in edited else view for view in sample.views]
        if any(views) or not views:
            samples.append(replace(sample, views=tuple(filter(None, views))))
        else:
            preview.notes.append(f"{sample.origin}: {sample.id} is no longer marked, and was left out")
    taken = {sample.id for sample in samples}
    for image, own in fresh.items():
        samples += [
            replace(each, id=each.id + "+" * (each.id in taken), patient=patients.get(image, each.patient))
            for each in own
        ]
    return Dataset(samples, about.name, about.credit, about.terms)


def _as_edited(view: View, fresh: list[Sample]) -> View | None:
    """Claims the mark that is most like the view. None where it has been deleted."""

    def likeness(sample: Sample) -> float:
        box = sample.views[0].box
        return view.box.iou(box) if view.box and box else float(view.box is box)

    best = max(fresh, key=likeness, default=None)
    if best is None or likeness(best) < _SAME_NODULE_IOU:
        return None if view.box or view.no_nodule else view
    fresh.remove(best)
    mark = best.views[0]
    return replace(view, box=mark.box, outline=mark.outline or (view.outline if mark.box == view.box else ()))
