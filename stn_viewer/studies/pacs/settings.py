"""How to reach the PACS. Until these are saved, nothing connects to anything."""

import ssl
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from engine.errors import UserError, first_line
from engine.files import written_whole
from engine.records import Record
from stn_viewer.workspace.folders import writing_to
from stn_viewer.workspace.layout import PACS_FILE

_Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16, pattern=r"^[ -\[\]-~]+$")]


class PacsSettings(Record):
    host: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    port: int = Field(ge=1, le=65535)
    their_title: _Title
    our_title: _Title = "STNVIEWER"
    tls: bool = False
    trusted_certificate: str = ""  # the system's, if blank
    our_certificate: str = ""
    our_key: str = ""
    move_port: int = Field(0, ge=0, le=65535)  # 0 retrieves by C-GET, which opens no port here
    send_on_signing: bool = False

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext | None:
        """The other side's certificate is always checked."""
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(purpose, cafile=self.trusted_certificate or None)
            context.verify_mode = ssl.CERT_REQUIRED
            if self.our_certificate:
                context.load_cert_chain(self.our_certificate, self.our_key or None, password="")
        except OSError as error:
            raise UserError(f"a TLS certificate or key cannot be used ({first_line(error)})") from error
        return context


def checked_settings(values: dict[str, object]) -> PacsSettings:
    try:
        return PacsSettings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{' '.join(map(str, problem['loc'])).replace('_', ' ')}: {problem['msg'].lower()}") from None


def load_settings(home: Path) -> PacsSettings | None:
    path = home / PACS_FILE
    try:
        return PacsSettings.model_validate_json(path.read_bytes()) if path.exists() else None
    except (ValidationError, OSError):
        raise UserError(f"{path} is damaged; set the PACS up again") from None


def save_settings(home: Path, settings: PacsSettings | None) -> None:
    with writing_to(path := home / PACS_FILE):
        if settings is None:
            path.unlink(missing_ok=True)
            return
        with written_whole(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(settings.model_dump_json(indent=2), encoding="utf-8")
