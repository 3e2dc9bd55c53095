"""Synthetic patients to try the app on."""

import tempfile
from pathlib import Path

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import PhantomNodule
from engine.tirads import Findings, Location
from stn_viewer.store.workspace import Workspace

_WIDER, _TALLER = "wider_than_tall", "taller_than_wide"
_NODULES = (
    PhantomNodule(Findings("solid", "hypoechoic", _WIDER, "smooth", "punctate"), Location.RIGHT, 15.2, 11.8, 18.4, 1),
    PhantomNodule(Findings("mixed", "isoechoic", _WIDER, "smooth", "none"), Location.LEFT, 18.0, 13.5, 24.2, 2),
    PhantomNodule(
        Findings("solid", "very_hypoechoic", _TALLER, "lobulated_or_irregular", "macro"),
        *(Location.LEFT, 10.4, 13.6, 14.0, 3),
    ),
    PhantomNodule(Findings("spongiform", "isoechoic", _WIDER, "smooth", "none"), Location.ISTHMUS, 13.0, 8.6, 14.5, 4),
)
_BOXED = 2  # the rest are left for the user to draw


def fill_demo(workspace: Workspace) -> int:
    """Add the patients that are not there yet, and return the read to start with. No answer is filled in."""
    with tempfile.TemporaryDirectory() as scratch:
        samples = write_phantoms(Path(scratch), _NODULES)
        # The worklist shows the newest first.
        for number, sample in reversed(list(enumerate(samples))):
            read_id = workspace.import_views([view.image for view in sample.views])
            opened = workspace.open(read_id)
            if number < _BOXED and opened.revision == 0:
                for view, plane in zip(sample.views, opened.read.views, strict=True):
                    opened.edit("draw box", opened.read.with_box(plane, view.box))
    return read_id
