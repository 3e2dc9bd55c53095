"""Retrieving studies from the PACS into the workspace."""

from dataclasses import replace

from sqlalchemy import select

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.studies.intake import Delivery, Intake
from stn_viewer.studies.notices import NoticeKind, add_notice, withdraw_notices
from stn_viewer.studies.pacs.client import FoundStudy, Pacs
from stn_viewer.studies.records import CarryOn, Imported, Origin
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.workspace import Workspace

RETRIEVED = Delivery(Origin.PACS)


def fetch_study(
    pacs: Pacs, workspace: Workspace, study: FoundStudy, carry_on: CarryOn = bool, delivery: Delivery = RETRIEVED
) -> Imported:
    """Whatever arrived is kept. If anything is missing, the study has a notice until a retrieval is whole."""
    with workspace.archive.scratch() as scratch:
        try:
            retrieval = pacs.retrieve(study, scratch)
        except UserError as error:
            return Imported(0, failures=[f"{_title(study)}: {error}"], undelivered=True)
        result = Intake(workspace).studies([scratch], carry_on, delivery)
        result.failures = [each.removeprefix(f"{scratch.absolute().as_posix()}/") for each in result.failures]
    result.undelivered = retrieval.arrived < retrieval.expected or bool(retrieval.trouble)
    loaded, shortfall = retrieval.arrived - len(result.unreadable) - len(result.unsaved), ""
    if loaded < retrieval.expected:
        cause = f" ({retrieval.trouble})" if retrieval.trouble else ""
        shortfall = f"only {loaded} of {retrieval.expected} files could be loaded from the PACS{cause}"
    elif retrieval.trouble:
        shortfall = f"{retrieval.trouble}, after {loaded} files" if loaded else retrieval.trouble
    elif not result.study_ids:
        shortfall = "the PACS sent no images"
    with workspace.transaction(writing=True) as session:
        for study_id in result.study_ids:
            withdraw_notices(session, study_id, NoticeKind.INCOMPLETE)
            if shortfall:
                add_notice(session, study_id, NoticeKind.INCOMPLETE, f"Images may be missing: {shortfall}.")
    result.failures = [f"{_title(study)}: {each}" for each in (shortfall, *result.failures) if each]
    return result


def fetch_priors(
    pacs: Pacs, workspace: Workspace, study: Identity, carry_on: CarryOn = bool, delivery: Delivery = RETRIEVED
) -> Imported:
    """Its `total` is how many priors the PACS has. The service leaves out those that are here already."""
    result = Imported(len(priors := pacs.priors(study)))
    for prior in priors:
        with workspace.transaction() as session:
            is_here = session.scalar(select(StudyRow.id).filter_by(uid=prior.identity.study_uid).limit(1))
        if not (is_here and delivery.unattended):
            result.absorb(fetch_study(pacs, workspace, prior, carry_on, replace(delivery, are_priors=True)))
    return result


def _title(study: FoundStudy) -> str:
    return f"The study of {study.identity.study_date or 'no date'}"
