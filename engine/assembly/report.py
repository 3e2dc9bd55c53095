"""Sizes from a scanner's structured report. One walker serves every maker's tree: codes first, and then words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread

from engine.assembly.records import Axis, Label, ReportedSize, ReportReading, Subject
from engine.assembly.text.labels import Words, parse_name
from engine.imaging.formats.dicom_header import read_identity, text_of
from engine.imaging.formats.files import explained, has_dicom_signature
from engine.imaging.scan import Identity
from engine.tirads import Location
from engine.tirads.size import LARGEST_MM

# Each concept's code in SNOMED CT and in the older SRT, or in DCM.
_CODES = {
    code: label
    for codes, label in {
        ("24028007", "G-A100"): Label(side=Location.RIGHT),
        ("7771000", "G-A101"): Label(side=Location.LEFT),
        ("29565003", "T-B6100"): Label(side=Location.RIGHT, subject=Subject.LOBE),
        ("79163004", "T-B6200"): Label(side=Location.LEFT, subject=Subject.LOBE),
        ("40867004", "T-B6300"): Label(side=Location.ISTHMUS),
        ("119281005", "T-B6070"): Label(subject=Subject.LOBE),
        ("237495005", "DB-80106", "27925004", "M-03010"): Label(subject=Subject.NODULE),
        ("410668003", "G-D7FE"): Label(axis=Axis.LENGTH),
        ("103355008", "G-A220"): Label(axis=Axis.WIDTH),
        ("131197000", "G-D785", "121207"): Label(axis=Axis.DEPTH),
    }.items()
    for code in codes
}
_THYROID = ("69748006", "T-B6000", "25010-0")
_IDENTIFIERS = ("125010", "112039")
_DERIVATION, _SELECTION = "121401", "121404"
_NOTES = ("121106", "121071", "121073", "121077")  # comment, finding, impression, conclusion: prose, and no name
_MM_IN = {"mm": 1, "cm": 10}
_DEEPEST = 20
_OUR_NAME = "STN Viewer"


def read_report(path: Path, words: Words | None = None) -> ReportReading | None:
    """None for a file that is not a scanner's structured report."""
    opened = open_report(path, words)
    return opened[1] if opened else None


def open_report(path: Path, words: Words | None = None) -> tuple[Identity, ReportReading] | None:
    with explained(path):
        with path.open("rb") as file:
            if not has_dicom_signature(file.read(132)):
                return None
        root = dcmread(path, stop_before_pixels=True, force=True)
        ours = any(text_of(root, name).startswith(_OUR_NAME) for name in ("Manufacturer", "ManufacturerModelName"))
        if root.get("ValueType") != "CONTAINER" or ours:
            return None
        return read_identity(root), _reading(root, words or Words())


def _reading(root: Dataset, words: Words) -> ReportReading:
    sizes: dict[Label, list[tuple[bool, float]]] = {}
    not_understood = []
    for item, name, in_thyroid in _numbers(root, Label(), False, words, 0):
        value = item.MeasuredValueSequence[0]
        unit = _MM_IN.get(_code(value, "MeasurementUnitsCodeSequence")[0].lower())
        mm = round(float(value.get("NumericValue") or 0) * (unit or 0), 2)
        if name.side is Location.ISTHMUS and not name.subject and not name.axis:
            name = name.model_copy(update={"axis": Axis.DEPTH})
        # A right kidney has a length too.
        known = name.subject in (Subject.NODULE, Subject.NODE) or name.side is Location.ISTHMUS
        if 0 < mm <= LARGEST_MM and name.axis and (known or (name.side and (in_thyroid or name.subject))):
            chosen = any(_code(child)[0] in (_DERIVATION, _SELECTION) for child in _children(item))
            sizes.setdefault(name, []).append((chosen, mm))
        else:
            not_understood.append(_code(item)[1])
    return ReportReading(
        sizes=tuple(
            ReportedSize(name=name, mm=mm)
            for name, values in sizes.items()
            # Where the scanner marks a mean or a chosen value, it stands for the repeats.
            for mm in dict.fromkeys([mm for chosen, mm in values if chosen] or [mm for _, mm in values])
        ),
        not_understood=tuple(dict.fromkeys(not_understood)),
    )


def _numbers(
    item: Dataset, above: Label, in_thyroid: bool, words: Words, depth: int
) -> Iterator[tuple[Dataset, Label, bool]]:
    """Each number, with what its containers, its siblings and its own name say. The nearest has the last word."""
    name, children = above, _children(item)
    for code, text in [_code(item), *map(_description, children)]:
        in_thyroid |= code in _THYROID or any(words.meanings.get(each) == "thyroid" for each in words.tokens(text))
        said: dict[str, Any] = (_CODES.get(code) or parse_name(text, words)).model_dump(exclude_none=True)
        if code in _IDENTIFIERS and text.isdecimal() and len(text) <= 2:
            said = {"number": int(text)}
        if name.subject is Subject.NODULE and said.get("subject") is Subject.LOBE:
            del said["subject"]  # the lobe that the nodule is in
        name = name.model_copy(update=said)
    if item.get("ValueType") == "NUM" and item.get("MeasuredValueSequence"):
        yield item, name, in_thyroid
    for child in children if depth < _DEEPEST else ():
        if child.get("ValueType") in ("CONTAINER", "NUM"):
            yield from _numbers(child, name, in_thyroid, words, depth + 1)


def _description(item: Dataset) -> tuple[str, str]:
    """The code and words with which a coded or text item describes its parent."""
    if item.get("ValueType") == "CODE":
        return _code(item, "ConceptCodeSequence")
    if item.get("ValueType") == "TEXT" and (code := _code(item)[0]) not in _NOTES:
        return code if code in _IDENTIFIERS else "", text_of(item, "TextValue")[:80]
    return "", ""


def _children(item: Dataset) -> Sequence[Dataset]:
    return item.get("ContentSequence") or ()


def _code(item: Dataset, keyword: str = "ConceptNameCodeSequence") -> tuple[str, str]:
    codes = item.get(keyword)
    return (text_of(codes[0], "CodeValue"), text_of(codes[0], "CodeMeaning")) if codes else ("", "")
