"""One reader's read of one nodule, as revision 0004 kept it, as a finding of revision 0005."""

import re
from collections import defaultdict
from typing import Any

from pydicom.uid import generate_uid

from engine.tirads import Findings, score
from stn_viewer.workspace.migrations.steps import rows_of

Json = dict[str, Any]
_FEATURES = ("composition", "echogenicity", "shape", "margin", "foci")
_PLANES = ("transverse", "longitudinal")
_PLAIN = ("location", "pole", "sizes", "calibrations", "biopsy", "override", "override_reason", "prior_nodule_id")


class OldRecord:
    """The old rows, in memory. Each nodule had exactly one read."""

    def __init__(self) -> None:
        self.studies = {row.id: row for row in rows_of("studies")}
        self.nodules = {row.id: row for row in rows_of("nodules")}
        self.reads = {row.nodule_id: row for row in rows_of("reads")}
        self.reports = {(row.study_id, row.reader_id): row for row in rows_of("reports")}
        self.secret = rows_of("secrets")[0].value
        self.shared: dict[int, int] = {}  # by study, the reader whose read becomes the team's
        self._views = defaultdict[int, Json](dict)
        for view in rows_of("views"):
            box = None if view.x0 is None else [view.x0, view.y0, view.x1, view.y1]
            self._views[view.read_id][view.plane] = {"image_id": view.image_id, "frame": view.frame, "box": box}

    def snapshot(self, read: Any) -> Json:
        """A row in the form that its log has."""
        answers = {feature: getattr(read, feature) for feature in _FEATURES}
        views = dict.fromkeys(_PLANES) | self._views[read.id]
        return views | {"findings": answers, "removed": read.removed} | {name: getattr(read, name) for name in _PLAIN}

    def finding(self, nodule_id: int, snapshot: Json) -> Json | None:
        if snapshot["removed"]:
            return None
        earlier = self._earlier(snapshot["prior_nodule_id"])
        first = self.nodules[earlier[-1] if earlier else nodule_id]
        return {
            "lesion": self._tracking_uid(first),
            "number": first.number,
            "descriptors": {feature: value for feature, value in snapshot["findings"].items() if value},
            "sizes": _sizes(snapshot),
            # A prior that becomes a second read is no longer part of the patient's history, so its facts come along.
            "outside_scans": [self._scan(each) for each in earlier if not self._is_shared(each)],
            **{name: snapshot[name] for name in (*_PLANES, "location", "pole", "override", "override_reason")},
        }

    def biopsies(self, nodule_id: int) -> list[str]:
        """Its own, and those of priors that become second reads."""
        unshared = [each for each in self._earlier(self.reads[nodule_id].prior_nodule_id) if not self._is_shared(each)]
        texts = [text for each in (nodule_id, *unshared) if (text := self.reads[each].biopsy)]
        return [found[1] if (found := re.search(r"Bethesda (\w+)", text)) else "unknown" for text in texts]

    def _earlier(self, link: int | None) -> list[int]:
        chain: list[int] = []
        while link is not None and link in self.reads and link not in chain and not self.reads[link].removed:
            chain.append(link)
            link = self.reads[link].prior_nodule_id
        return chain

    def _is_shared(self, nodule_id: int) -> bool:
        return self.shared.get(self.nodules[nodule_id].study_id) == self.reads[nodule_id].reader_id

    def _tracking_uid(self, nodule: Any) -> str:
        """For a signed nodule, the one that its structured report has."""
        report = self.reports.get((nodule.study_id, self.reads[nodule.id].reader_id))
        signature = (report and report.signed_sha256) or f"{self.secret} {nodule.id}"
        return str(generate_uid(entropy_srcs=[repr((signature, ("nodule", nodule.number)))]))

    def _scan(self, nodule_id: int) -> Json:
        read = self.reads[nodule_id]
        return {
            "day": self.studies[self.nodules[nodule_id].study_id].study_date.isoformat(),
            "sizes": [{"axis": each["axis"], "size": each["size"], "source": "typed"} for each in read.sizes],
            "level": score(Findings(*(getattr(read, feature) for feature in _FEATURES))).level,
        }


def _sizes(snapshot: Json) -> list[Json]:
    """A caliper gains its plane, and a depth that was drawn on the longitudinal view is named as that."""
    sizes = []
    for each in snapshot["sizes"]:
        axis, caliper = each["axis"], each["caliper"]
        if caliper:
            view = snapshot["transverse"]
            on_transverse = view and (view["image_id"], view["frame"]) == (caliper["image_id"], caliper["frame"])
            plane = "transverse" if on_transverse and axis != "length" else "longitudinal"
            caliper = caliper | {"plane": plane}
            if axis == "depth" and plane == "longitudinal":
                axis = "longitudinal depth"
        sizes.append(each | {"axis": axis, "caliper": caliper})
    return sizes
