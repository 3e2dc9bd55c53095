"""Moving studies and reports between the PACS and the workspace."""

from collections.abc import Callable

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.pacs.client import Pacs
from stn_viewer.studies.records import Imported
from stn_viewer.workspace.workspace import Workspace


def fetch_study(pacs: Pacs, workspace: Workspace, study: Identity, carry_on: Callable[[Imported], bool]) -> Imported:
    """Whatever arrived is kept, even if the transfer then failed."""
    with workspace.archive.scratch() as scratch:
        try:
            unsent = pacs.retrieve(study.study_uid, scratch)
            trouble = [f"the PACS could not send {unsent} of its files"] if unsent else []
        except UserError as error:
            trouble = [str(error)]
        result = Intake(workspace).studies([scratch], carry_on)
    if not (result.study_ids or result.failures or trouble):
        trouble = ["the PACS sent no images"]
    result.failures += [f"The study of {study.study_date or 'no date'}: {each}" for each in trouble]
    return result
