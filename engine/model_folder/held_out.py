"""What a model said of its own training nodules, in the folds where it had not seen them."""

from pathlib import Path

from pydantic import ValidationError

from engine.errors import UserError
from engine.records import Record

HELD_OUT_FILE = "held-out.jsonl"


class HeldOut(Record):
    id: str
    images: list[str]  # digests of its views' pixels
    probabilities: dict[str, dict[str, float]]  # by task and class; the mean over repeats


def read_held_out(folder: Path) -> list[HeldOut]:
    path = folder / HELD_OUT_FILE
    try:
        return [HeldOut.model_validate_json(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    except ValidationError as error:
        raise UserError(f"{path} is damaged ({error.errors()[0]['msg']})") from None
