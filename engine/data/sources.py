"""What a `--data` argument may be: a label table or a DDTI folder."""

from pathlib import Path

from engine.data.ddti import case_files, read_ddti
from engine.data.sample import Dataset
from engine.data.table import read_table
from engine.errors import UserError
from engine.tirads.spelling import Numbers

TABLE_NAME = "labels.csv"


def read_dataset(path: Path, numbers: Numbers | None = None) -> Dataset:
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.is_dir():
        if case_files(path):
            return read_ddti(path)
        if not (path / TABLE_NAME).is_file():
            raise UserError(f"{path}: the folder has neither DDTI cases (1.xml, 1_1.jpg, ...) nor a {TABLE_NAME}")
        path /= TABLE_NAME
    samples = read_table(path, numbers)
    if not samples:
        raise UserError(f"{path}: the table has no rows")
    for sample in samples:
        if not sample.views:
            raise UserError(f"{sample.origin}: it names no trans_image or long_image")
    return Dataset(samples, path.name)
