"""What the signer is shown of a draft, and the version that their signature makes of it."""

import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime

from engine.tirads import RULES_VERSION, Location
from engine.tirads.special_cases import hinted_at
from stn_viewer.reading.assessment import special_cases
from stn_viewer.reading.finding import Kind, Presence
from stn_viewer.reading.signing import Check, Weight, checks
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.draft import Draft
from stn_viewer.reporting.report import Section, SignedReport, report_of, report_text
from stn_viewer.reporting.settings import ReportSettings
from stn_viewer.reporting.wording import header, neck

_LARGEST_NORMAL_LOBE_ML = 15


def report_in_force(study: OpenStudy) -> SignedReport | None:
    return report_of(study.versions[-1]) if study.versions else None


def unsigned_sections(study: OpenStudy, draft: Draft, reason: str = "") -> tuple[Section, ...]:
    replaced = report_in_force(study)
    return (header.amendment(replaced, draft.lesions, reason), *draft.sections) if replaced else draft.sections


def signed_report(
    study: OpenStudy, draft: Draft, settings: ReportSettings, signer: str, reason: str, models: Sequence[str]
) -> SignedReport:
    replaced, now = report_in_force(study), datetime.now().astimezone().replace(microsecond=0)
    sections = (*unsigned_sections(study, draft, reason), header.signature(study, signer, now))
    return SignedReport(
        replaced.uid_seed if replaced else secrets.token_hex(16),
        len(study.versions) + 1,
        study.summary.identity,
        signer,
        now,
        draft.header,
        sections,
        report_text(draft.header, sections),
        details=study.summary.details,
        lesions=draft.lesions,
        absent_lobes=tuple(location.value for location in neck.absent_lobes(study.read)),
        image_hashes={image_id: image.sha256 for image_id, image in study.images.items()},
        letterhead=tuple(settings.letterhead.splitlines()),
        models=tuple(models),
        rules=f"{study.system.name}, {RULES_VERSION}",
        synthetic=study.summary.synthetic,
    )


def all_checks(study: OpenStudy, draft: Draft) -> list[Check]:
    """Those of the findings, and those of the report's words."""
    return [*checks(study), *_of_the_gland(study), *_of_the_words(draft), *_of_the_indication(study, draft)]


def _of_the_gland(study: OpenStudy) -> Iterator[Check]:
    absent, lobes = neck.absent_lobes(study.read), neck.lobes_of(study.read)
    for key, nodule in study.findings(Kind.NODULE).items():
        if nodule.location and nodule.location in absent:
            text = f"it is in the {nodule.location.phrase}, which is marked as removed; enter it as a bed lesion"
            yield Check(Weight.BLOCKS, f"{study.title(nodule)}: {text}, or correct one of the two.", key)
    for side in (Location.RIGHT, Location.LEFT):
        visits = study.earlier_visits(side.value)
        if visits and visits[-1].finding.presence is Presence.REMOVED and side not in absent:
            yield Check(
                Weight.CONFIRM, f"The {side.phrase} had been removed by {visits[-1].day}, but is not so marked."
            )
        if side in absent and study.read.neck.answers.get(neck.RETROSTERNAL) in (side.value, "both"):
            yield Check(Weight.BLOCKS, f"The {side.phrase} is marked both as removed and as behind the sternum.")
        millilitres = neck.lobe_volume(lobes[side]) if side in lobes and side not in absent else None
        if "normal" in neck.template_keys(study.read) and millilitres and millilitres > _LARGEST_NORMAL_LOBE_ML:
            yield Check(Weight.CONFIRM, f"The gland is called normal, but the {side.phrase} is {millilitres:.0f} mL.")


def _of_the_words(draft: Draft) -> Iterator[Check]:
    if not draft.parts["impression"].text.strip() and not draft.omitted:
        yield Check(Weight.BLOCKS, "The impression is empty.")
    levels = draft.parts["nodules"].generated
    for part in draft.parts.values():
        for own in part.own:
            other_levels = [level for level in re.findall(r"\bTR[1-5]\b", own) if level not in levels]
            if other_levels and part.key not in ("indication", "comparison"):
                text = f"{part.heading}: “{own}” says {other_levels[0]}, which none of the findings is."
                yield Check(Weight.CONFIRM, text)
            elif own in part.outdated:
                yield Check(Weight.CONFIRM, f"{part.heading}: the findings have changed since “{own}” was typed.")
    for line in draft.omitted:
        yield Check(Weight.REMARK, f"This is suspicious, so it has been put back in the impression: “{line}”")
    empty = [part for part in draft.parts.values() if not part.text.strip()]
    for part in (each for each in empty if each.if_empty in ("Not described.", "Not assessed.")):
        yield Check(Weight.REMARK, f"{part.heading}: {part.if_empty.lower()}")


def _of_the_indication(study: OpenStudy, draft: Draft) -> Iterator[Check]:
    nodules = study.findings(Kind.NODULE).values()
    recorded = {case for nodule in nodules for case in special_cases(study, nodule)}
    for case in hinted_at(draft.parts["indication"].text) if nodules else ():
        if case not in recorded:
            text = f"The indication may point to {case.phrase}, which is not ticked on the History tab."
            yield Check(Weight.CONFIRM, f"{text} {case.guidance}")
