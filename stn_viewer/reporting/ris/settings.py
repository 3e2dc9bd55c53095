"""How to reach the RIS. Until these are saved, nothing is sent to one."""

from pathlib import Path

from pydantic import Field

from stn_viewer.studies.pacs.settings import Secured, Trimmed, load_record, save_record
from stn_viewer.workspace.layout import RIS_FILE


class RisSettings(Secured):
    host: Trimmed = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    our_application: Trimmed = "STNVIEWER"
    our_facility: Trimmed = ""
    their_application: Trimmed = ""
    their_facility: Trimmed = ""
    send_on_signing: bool = True
    send_pdf: bool = False


def load_ris_settings(home: Path) -> RisSettings | None:
    return load_record(RisSettings, home / RIS_FILE)


def save_ris_settings(home: Path, settings: RisSettings | None) -> None:
    save_record(home / RIS_FILE, settings)
