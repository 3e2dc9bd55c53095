"""The scale of an image that we wrote as PNG or NIfTI, kept as JSON in the file's own comment."""

from pydantic import BaseModel, ValidationError

from engine.imaging.geometry import Box
from engine.imaging.scale import RESIZED, Region, Scale, is_plausible


class _ScaleNote(BaseModel):
    cols: int
    rows: int
    regions: list[Region]


def scale_note(scale: Scale, cols: int, rows: int) -> str:
    return _ScaleNote(cols=cols, rows=rows, regions=list(scale.regions)).model_dump_json()


def read_scale_note(text: str | bytes, image: Box) -> Scale | None:
    """None where the comment is something else. Editors keep comments, so the note names the size that it is for."""
    try:
        note = _ScaleNote.model_validate_json(text)
    except ValidationError:
        return None
    if (note.cols, note.rows) != (image.width, image.height):
        return Scale(why_none=RESIZED)
    return Scale.checked([region for region in note.regions if is_plausible(*region.mm_per_px)], image)
