"""Whether a model has trained on a case's images, in any form."""

from collections.abc import Sequence
from pathlib import Path

from engine.data.groups import fingerprint, signature
from engine.imaging.crop import Frame
from engine.model_folder.manifest import SEEN_FILE, read_seen
from stn_viewer.labelling.case import Case


class TrainedOn:
    def __init__(self, model: Path, file: str = SEEN_FILE) -> None:
        self._seen = read_seen(model, file)
        self._has_signatures = any(self._seen.signatures.values())

    def __call__(self, case: Case) -> bool:
        if any(digest in self._seen.signatures for digest in case.digests):
            return True
        if not self._has_signatures:
            return False
        frames = (Frame(view.image.open().scan, view.frame) for view in case.views)
        return any(self._seen.holds("", each) for each in case.signatures or map(signature, map(fingerprint, frames)))

    def unseen(self, patients: Sequence[list[Case]]) -> list[list[Case]]:
        return [patient for patient in patients if not any(map(self, patient))]
