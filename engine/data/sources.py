"""What a `--data` argument may be: a label table, an annotation file, or a folder of either."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from engine.data.formats.annotations import LISTING_SUFFIXES
from engine.data.formats.ddti import case_files, read_ddti
from engine.data.formats.folders import has_annotations, read_folder
from engine.data.layout import Layout
from engine.data.preview import Preview
from engine.data.sample import Dataset
from engine.data.table import table_samples
from engine.errors import Problems, UserError

TABLE_NAME, ABOUT_FILE = "labels.csv", "export.json"


class _About(BaseModel):
    credit: str = ""
    terms: str = ""


def _credit_and_terms(table: Path) -> tuple[str, str]:
    """An export of the app's says whose data it holds, and a model trained on it must say so too."""
    if not (path := table.with_name(ABOUT_FILE)).is_file() or table.name != TABLE_NAME:
        return "", ""
    try:
        about = _About.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(f"{path} is damaged ({error.errors()[0]['msg']})") from None
    return about.credit, about.terms


def is_annotated(path: Path) -> bool:
    """Whether a folder or an XML or JSON file holds labels, and not images alone. It reads no image."""
    if not path.is_dir():
        return path.suffix.lower() in LISTING_SUFFIXES
    return (path / TABLE_NAME).is_file() or bool(case_files(path)) or has_annotations(path)


def read_dataset(path: Path, layout: Layout | None = None, problems: Problems | None = None) -> Dataset:
    """Bad rows are left out and noted in `problems`. Without that, they raise."""
    found = Preview(problems or Problems())
    dataset = _read(path, layout or Layout(), found)
    if problems is None:
        found.problems.raise_any()
    return dataset


def preview(path: Path, layout: Layout | None = None) -> Preview:
    """Read a data set as an import would. What would stop the import is among the faults, and is not raised."""
    found = Preview()
    try:
        found.dataset = _read(path, layout or Layout(), found)
    except (UserError, OSError) as error:
        found.faults[:] = dict.fromkeys([str(error), *found.faults])
    return found


def _read(path: Path, layout: Layout, found: Preview) -> Dataset:
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.is_dir() and case_files(path):
        found.kind, dataset = "DDTI", read_ddti(path, found.problems)
        found.notes += dataset.notes
    elif path.is_dir() and not (path / TABLE_NAME).is_file():
        dataset = read_folder(path, layout, found)
    elif path.suffix.lower() in LISTING_SUFFIXES:
        path = path.absolute()
        root = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        dataset = read_folder(root, layout, found, only=path)
    else:
        path = path / TABLE_NAME if path.is_dir() else path
        dataset = Dataset(table_samples(path, layout, found), path.name, *_credit_and_terms(path))
    if not dataset.samples and not found.faults:
        raise UserError(f"{path}: " + ("the table has no rows" if found.kind == "table" else "it has no usable image"))
    return replace(dataset, notes=tuple(found.notes))
