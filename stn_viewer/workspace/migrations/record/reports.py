"""Reports signed at revision 0004, as versions that hold their final text. JSON in and out, so no rule is run."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

Json = dict[str, Any]

_ADVICE = {"none": "No FNA or follow-up", "follow": "Follow-up", "fna": "FNA", "cytology": "By its cytology"}


def convert(
    signed_json: str,
    signed_sha256: str,
    addenda: Sequence[tuple[str, datetime, str]],
    identity: Json,
    tracking_uids: Mapping[int, str],
) -> list[str]:
    """The report as signed, then as it stood after each addendum. An addendum is its reader, aware time and text."""
    signed = json.loads(signed_json)
    signed_at = datetime.fromisoformat(signed["signed_at"])
    models = f" Suggestions came from {', '.join(signed['models'])}; every answer is the reader's."
    signature = [
        _by(signed["reader"], signed_at),
        f"Scored by {signed['rules']}.{models if signed['models'] else ''}",
        "Research software, not a cleared medical device.",
    ]
    sections: list[Json] = [*signed["sections"], {"heading": "Signed", "lines": signature}]
    versions = []
    for count, (signer, moment, words) in enumerate([(signed["reader"], signed_at, ""), *addenda]):
        header = [*(["SYNTHETIC PHANTOM, NOT A PATIENT"] if signed["synthetic"] else []), *signed["patient"]]
        if count:
            header.append(f"This report has {count} addend{'um' if count == 1 else 'a'}, at the end.")
            sections.append({"heading": "Addendum", "lines": [_by(signer, moment), *words.splitlines()]})
        blocks = [
            ["THYROID ULTRASOUND REPORT", *header],
            *([section["heading"].upper(), *section["lines"]] for section in sections),
        ]
        version = {
            "uid_seed": signed_sha256,
            "version": count + 1,
            "identity": identity,
            "signer": signer,
            "signed_at": moment.astimezone().replace(microsecond=0),
            "header": header,
            "sections": sections,
            "text": "\n\n".join("\n".join(block) for block in blocks) + "\n",
            "lesions": [_lesion(signed, each, tracking_uids[each["number"]]) for each in signed["nodules"]],
            **{name: signed[name] for name in ("image_hashes", "models", "rules", "synthetic")},
        }
        versions.append(json.dumps(version, ensure_ascii=False, default=lambda day: day.isoformat()))
    return versions


def _by(reader: str, moment: datetime) -> str:
    return f"{reader}, {moment.astimezone():%Y-%m-%d %H:%M %Z}"


def _lesion(signed: Json, nodule: Json, tracking_uid: str) -> Json:
    read, title = nodule["read"], f"Nodule {nodule['number']}"
    # The level was stored only in the impression's words.
    (line,) = (each for each in signed["sections"][-1]["lines"] if each.startswith(f"{title}, "))
    place, level = re.findall(r", (.*?)(?:, \d+ mm)?: (TR\d)\.", line)[0]
    due = re.search(r"Next scan due (\d{4}-\d\d-\d\d)\.", nodule["advice_text"])
    millimetres = " x ".join(str((each["size"]["tenths"] + 5) // 10) for each in read["sizes"])
    return {
        "kind": "nodule",
        "number": nodule["number"],
        "title": title,
        "tracking_uid": tracking_uid,
        "place": place,
        "side": read["location"],
        "pole": read["pole"],
        "sizes": {each["axis"]: each["size"] for each in read["sizes"]},
        "size_text": millimetres and f"{millimetres} mm",
        "descriptors": {feature: value for feature, value in read["findings"].items() if value},
        "system": "acr",
        "category": level,
        "category_label": level,
        "rank": int(level[2]),
        "advice": nodule["advice"],
        "advice_text": _ADVICE[nodule["advice"]],
        "due": due and due[1],
        "views": [_view(read, plane) for plane in ("transverse", "longitudinal") if read[plane]],
    }


def _view(read: Json, plane: str) -> Json:
    view = read[plane]
    calipers = [
        {"start": caliper["start"], "end": caliper["end"], "size": each["size"]}
        for each in read["sizes"]
        if (caliper := each["caliper"]) and (caliper["image_id"], caliper["frame"]) == (view["image_id"], view["frame"])
    ]
    return {**view, "plane": plane, "calipers": calipers}
