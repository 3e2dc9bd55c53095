"""What a `--data` argument may be: a label table or a DDTI folder."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from engine.data.ddti import case_files, read_ddti
from engine.data.layout import Layout
from engine.data.sample import Dataset
from engine.data.table import read_table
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


def read_dataset(path: Path, layout: Layout | None = None, problems: Problems | None = None) -> Dataset:
    """Bad rows are left out and noted in `problems`. Without that, they raise."""
    strict, problems = problems is None, problems or Problems()
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.is_dir() and case_files(path):
        dataset = read_ddti(path, problems)
    else:
        if path.is_dir() and not (path := path / TABLE_NAME).is_file():
            raise UserError(f"{path.parent}: it has neither DDTI cases (1.xml, 1_1.jpg, ...) nor a {TABLE_NAME}")
        dataset = Dataset(read_table(path, layout, problems=problems), path.name, *_credit_and_terms(path))
    if strict:
        problems.raise_any()
    if not dataset.samples and not problems.found:
        raise UserError(f"{path}: the table has no rows")
    return dataset
