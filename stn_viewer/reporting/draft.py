"""The report as it would be signed now: generated sentences, with the reader's own words among them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from stn_viewer.reading.assessment import assess_nodules
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.neck import Neck, Words
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.report import HEADINGS, ReportedLesion, Section
from stn_viewer.reporting.settings import ReportSettings
from stn_viewer.reporting.wording import header, lesions, neck, nodules
from stn_viewer.reporting.wording.impression import Line, Urgency, in_order
from stn_viewer.reporting.wording.measures import sentence
from stn_viewer.reporting.wording.typed import is_reassuring, merged, own_sentences, sentences, worrying_words

_SECTION_OF = {Kind.NODULE: "nodules", Kind.NODE: "lymph_nodes", Kind.BED: "other", Kind.PARATHYROID: "other"}
_FINDINGS = ("gland", "nodules", "lymph_nodes", "other")


@dataclass(frozen=True)
class DraftSection:
    key: str
    generated: str
    text: str  # with the reader's edits
    outdated: tuple[str, ...]  # their sentences that a later edit of the findings may have made untrue
    if_empty: str = ""

    @property
    def heading(self) -> str:
        return HEADINGS[self.key]

    @property
    def own(self) -> list[str]:
        return own_sentences(self.text, self.generated)

    def typed(self, text: str) -> Words | None:
        """What to store once the reader has made the section read so."""
        still_there = any(each in sentences(text) for each in self.outdated)
        return None if text == self.generated else Words(text, self.generated, still_there)


@dataclass(frozen=True)
class Draft:
    header: tuple[str, ...]
    parts: Mapping[str, DraftSection]  # by key, in order
    lesions: tuple[ReportedLesion, ...]
    omitted: tuple[str, ...]  # what is suspicious and was taken out of the impression. Signing puts it back

    @property
    def sections(self) -> tuple[Section, ...]:
        sections = []
        for part in self.parts.values():
            restored = self.omitted if part.key == "impression" else ()
            lines = (*restored, *(line.rstrip() for line in part.text.splitlines() if line.strip()))
            if part.key == "impression":
                lines = _numbered(lines)
            if lines or part.if_empty:
                sections.append(Section(part.heading, lines or (part.if_empty,)))
        return tuple(sections)


def compose(study: OpenStudy, settings: ReportSettings) -> Draft:
    read, style = study.read, settings.style
    assessed = list(assess_nodules(study).values())
    nodes, others = neck.described(study, style, Kind.NODE), neck.described(study, style, Kind.BED, Kind.PARATHYROID)
    lost, surroundings = list(lesions.lost_lines(study, style)), list(neck.surroundings(read))
    generated = {
        "indication": [sentence(study.summary.details.indication)],
        "comparison": [header.comparison(study)],
        "technique": [_technique(study, settings)],
        "gland": neck.gland_lines(study, settings),
        "nodules": nodules.findings_lines(study, assessed, style),
        "lymph_nodes": [each.findings for each in nodes],
        "other": [*(each.findings for each in others), *(text for text, _ in surroundings)],
    }
    for kind, line in lost:
        generated[_SECTION_OF[kind]].append(line.text)
    parts = {key: _section(read.neck, key, lines) for key, lines in generated.items()}

    typed = list(_typed_findings(study, [parts[key] for key in _FINDINGS]))
    in_the_gland = [
        *nodules.impression_lines(study, assessed, style),
        *(each.impression for each in others if each.impression and each.reported.kind == Kind.BED),
        *(line for kind, line in lost if kind is Kind.NODULE),
        *typed,
    ]
    beside_it = [
        *(each.impression for each in (*nodes, *others) if each.impression),
        *(line for _, line in lost),
    ]
    summary = _gland_summary(study, settings, is_clear=not in_the_gland)
    if study.read.neck.answers.get(neck.NODES) and not (in_the_gland or beside_it):
        summary.append("No suspicious lymph node.")
    pressing = [text for text, abnormal in surroundings if abnormal]
    gland = Line(" ".join([*summary, *pressing]), Urgency.NECK if pressing else Urgency.GLAND)
    lines = [line for line in in_order([*beside_it, *in_the_gland, gland]) if line.text]
    parts["impression"] = _section(read.neck, "impression", [line.text for line in lines])
    if_empty = _if_empty(study, [*typed, *(Line(each, Urgency.REMARK) for each in _own_findings(parts["impression"]))])

    reported = [nodules.reported(study, each, style) for each in assessed] + [each.reported for each in nodes + others]
    return Draft(
        header.header_lines(study),
        {key: replace(part, if_empty=if_empty.get(key, "")) for key, part in parts.items()},
        tuple(reported),
        tuple(line.text for line in lines if line.is_omitted_from(parts["impression"].text)),
    )


def _numbered(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Only in the final text, since numbers in the draft would change under the reader's words."""
    if len(lines) < 2 or any(re.match(r"\s*(\d+[.)]|[-*•])\s", line) for line in lines):
        return lines
    return tuple(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _technique(study: OpenStudy, settings: ReportSettings) -> str:
    said = [settings.technique]
    if any(finding.diameters for finding in study.read.findings.values()):
        said.append(f"Sizes are {' x '.join(settings.axes)}.")
    if study.findings(Kind.NODULE):
        said.append(f"Nodules are classified by {study.system.name}.")
    return " ".join(filter(None, said))


def _section(stored: Neck, key: str, lines: Sequence[str]) -> DraftSection:
    generated = ("\n" if key == "gland" else "\n\n").join(filter(None, lines))  # so that long lines stand apart
    if words := stored.words.get(key):
        text = merged(words.text, words.generated, generated)
        stale = words.outdated or words.generated != generated
        return DraftSection(key, generated, text, tuple(own_sentences(text, generated)) if stale else ())
    return DraftSection(key, generated, "\n".join(filter(None, (generated, stored.notes.get(key)))), ())


def _own_findings(part: DraftSection) -> Iterator[str]:
    """The reader's sentences, but for reassuring ones and generated ones that they only reworded."""
    for own in part.own:
        originals = get_close_matches(own, sentences(part.generated), n=1, cutoff=0.8)
        is_reworded = originals and set(worrying_words(own)) <= set(worrying_words(originals[0]))
        if not is_reassuring(own) and not is_reworded:
            yield own


def _typed_findings(study: OpenStudy, parts: Sequence[DraftSection]) -> Iterator[Line]:
    """Typed words reach the impression unless they are plainly reassuring. Worrying ones cannot be left out of it."""
    typed = [(sentence(own), own) for part in parts for own in _own_findings(part)]
    for finding in study.read.findings.values():
        noted = (own for own in sentences(finding.note) if not is_reassuring(own))
        typed += [(f"{study.title(finding)}: {sentence(own)}", own) for own in noted]
    for text, own in typed:
        worrying = tuple(map(re.escape, worrying_words(own)))
        yield Line(text, Urgency.WORRYING if worrying else Urgency.REMARK, worrying)


def _gland_summary(study: OpenStudy, settings: ReportSettings, *, is_clear: bool) -> list[str]:
    templates = neck.templates(study.read, settings)
    said = [template.impression for template in templates]
    if is_clear:
        said += [template.if_clear for template in templates]
        if not any(template.if_clear for template in templates) and "goitre" not in neck.template_keys(study.read):
            said.append("No thyroid nodule.")
    return [text for text in said if text]


def _if_empty(study: OpenStudy, typed: Sequence[Line]) -> dict[str, str]:
    """What an empty section says. It denies nothing that the reader has typed elsewhere."""

    def none(noun: str, pattern: str) -> str:
        mentioned = any(re.search(pattern, line.text, re.IGNORECASE) for line in typed)
        return "See the impression." if mentioned else noun

    keys, surveyed = neck.template_keys(study.read), study.read.neck.answers.get(neck.NODES)
    no_nodule = "None is described singly." if "goitre" in keys else "None."
    return {
        "indication": "Not given.",
        "comparison": "None available.",
        "gland": "Not described.",
        "nodules": ""
        if "thyroidectomy" in keys
        else none(no_nodule, r"nodul|mass|lesion|cyst|tumou?r|cancer|carcinoma"),
        "lymph_nodes": none(
            "No suspicious lymph node." if surveyed else "Not assessed.", r"\bnod(e|al)|lymph|adenopath"
        ),
    }
