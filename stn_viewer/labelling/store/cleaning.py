"""Frames without their writing, for exports and blind readers. Each is worked out once, and remembered."""

import hashlib
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from sqlalchemy import select

from engine.assembly.text import ocr
from engine.imaging import scan_area
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels, Scan
from stn_viewer.labelling import deidentify
from stn_viewer.labelling.case import CaseView
from stn_viewer.labelling.deidentify import Withheld, layout_key
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.workspace.people import log_event
from stn_viewer.workspace.tables.labelling import CleaningRow, RedactionRow
from stn_viewer.workspace.workspace import Workspace


@cache
def _method() -> str:
    """Changes with the code that cleans, so that a better release never trusts an older result."""
    files = deidentify.__file__, ocr.__file__, scan_area.__file__
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()


class Cleaner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def redactions(self, scan: Scan) -> list[Box]:
        with self._workspace.transaction() as session:
            boxes = session.scalar(select(RedactionRow.boxes).filter_by(layout=layout_key(scan)))
        return [Box(*box) for box in boxes or ()]

    def set_redactions(self, scan: Scan, boxes: Sequence[Box]) -> None:
        """For every image with this one's layout."""
        require_leader(self._workspace.user, "change redactions")
        layout = layout_key(scan)
        with self._workspace.transaction(writing=True) as session:
            row = session.scalar(select(RedactionRow).filter_by(layout=layout)) or RedactionRow(layout=layout)
            row.boxes = list(map(list, boxes))
            session.add(row)
            log_event(session, self._workspace.user, "changed redactions", layout=layout, boxes=row.boxes)

    def cleaned(self, view: CaseView, frame: Frame) -> Pixels | Withheld:
        """As it may leave. No pixel changes in any nodule that is boxed on it."""
        with self._workspace.transaction() as session:
            shown = cases.cases_on(session, [view.source])
            nodules = {box for case in shown for box in cases.boxes_on(session, case, view.source)}
        return self._cleaned(view, frame, sorted(nodules))

    def for_blind_reader(self, view: CaseView, frame: Frame) -> Pixels | Withheld:
        """Writing on the nodule may be its grade, so that goes too."""
        pixels = self.cleaned(view, frame)
        return self._cleaned(view, frame, []) if isinstance(pixels, Withheld) else pixels

    def _cleaned(self, view: CaseView, frame: Frame, nodules: list[Box]) -> Pixels | Withheld:
        redactions = self.redactions(frame.scan)
        key = hashlib.sha256(repr((_method(), view.source, nodules, redactions)).encode()).hexdigest()
        known = select(CleaningRow.kept, CleaningRow.withheld_for).filter_by(key=key)
        with self._workspace.transaction() as session:
            row = session.execute(known).first()
        if row and row.withheld_for:
            return Withheld(row.withheld_for)
        if row:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(row.kept), np.uint8), count=frame.area.size)
            return frame.rgb * bits.reshape(*frame.area.shape, 1)
        result = deidentify.deidentify(frame, nodules, redactions)
        if isinstance(result, Withheld):
            new = CleaningRow(key=key, kept=b"", withheld_for=result.reason)
        else:
            unchanged = np.packbits((result.pixels == frame.rgb).all(axis=2))
            new = CleaningRow(key=key, kept=zlib.compress(unchanged.tobytes()), withheld_for="")
        with self._workspace.transaction(writing=True) as session:
            if not session.execute(known).first():
                session.add(new)
        return result if isinstance(result, Withheld) else result.pixels
