"""How to reach a server, and the PACS in particular. Until settings are saved, nothing connects to anything."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, ValidationError, model_validator

from engine.errors import UserError, first_line
from engine.files import written_whole
from engine.records import Record
from stn_viewer.workspace.folders import writing_to
from stn_viewer.workspace.layout import PACS_FILE

Settings = TypeVar("Settings", bound=Record)
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16, pattern=r"^[ -\[\]-~]+$")]
Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]

SECONDS_TO_CONNECT = 5
NEEDS_CERTIFICATE = "over TLS, whatever connects to this computer checks its certificate, so give our certificate file"


class Unreachable(UserError):
    """The server is not there, or has gone silent. Asking it something else now would only wait again."""


class Secured(Record):
    """The settings of a connection that can use TLS."""

    tls: bool = False
    trusted_certificate: str = ""  # the system's, if blank
    our_certificate: str = ""
    our_key: str = ""

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext | None:
        """The other side's certificate is always checked."""
        if not self.tls:
            return None
        if purpose == ssl.Purpose.CLIENT_AUTH and not self.our_certificate:
            raise UserError(NEEDS_CERTIFICATE)
        try:
            context = ssl.create_default_context(purpose, cafile=self.trusted_certificate or None)
            context.verify_mode = ssl.CERT_REQUIRED
            if not self.trusted_certificate:
                context.load_default_certs(purpose)
            if self.our_certificate:
                context.load_cert_chain(self.our_certificate, self.our_key or None, password="")
        except OSError as error:
            raise UserError(f"a TLS certificate or key cannot be used ({first_line(error)})") from error
        return context


class PacsSettings(Secured):
    host: Trimmed = ""
    port: int = Field(0, ge=0, le=65535)
    their_title: Title | None = None
    our_title: Title = "STNVIEWER"
    move_port: int = Field(0, ge=0, le=65535)  # 0 retrieves by C-GET, which opens no port here
    move_from: Trimmed = ""  # other hosts from which the PACS sends, parted by commas
    url: Trimmed = ""  # of a DICOMweb service, which is then used in place of all the above
    user: Trimmed = ""
    password: str = Field("", repr=False)
    thyroid_words: Trimmed = ""  # the site's own names for a thyroid examination, parted by commas
    send_on_signing: bool = False
    send_pdf: bool = True

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.url:
            if not (self.host and self.port and self.their_title):
                raise ValueError("give the PACS's host, port and AE title, or a DICOMweb URL")
            return self
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("a DICOMweb URL begins with https:// or http://, and a host")
        if address.username or address.password:
            raise ValueError("give the user and the password in their own fields, and not in the URL")
        if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1") and self.password:
            raise ValueError("a password would cross the network unencrypted; use an https:// URL")
        if address.scheme == "http" and self.tls:
            raise ValueError("with TLS, the URL begins with https://")
        return self


def listed(text: str) -> list[str]:
    return [word for part in text.split(",") if (word := part.strip())]


def checked(kind: type[Settings], values: Mapping[str, object]) -> Settings:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = " ".join(map(str, problem["loc"])).replace("_", " ")
        cause = str(problem.get("ctx", {}).get("error") or problem["msg"].lower())
        raise UserError(f"{where}: {cause}" if where else cause) from None


def load_record(kind: type[Settings], path: Path) -> Settings | None:
    try:
        return kind.model_validate_json(path.read_bytes()) if path.exists() else None
    except (ValidationError, OSError):
        raise UserError(f"{path} is damaged; enter its settings again, from the PACS menu") from None


def save_record(path: Path, settings: Record | None) -> None:
    with writing_to(path):
        if settings is None:
            path.unlink(missing_ok=True)
            return
        with written_whole(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(settings.model_dump_json(indent=2), encoding="utf-8")


def load_settings(home: Path) -> PacsSettings | None:
    return load_record(PacsSettings, home / PACS_FILE)


def save_settings(home: Path, settings: PacsSettings | None) -> None:
    if settings and settings.tls and settings.move_port and not (settings.url or settings.our_certificate):
        raise UserError(f"with C-MOVE {NEEDS_CERTIFICATE}; or leave its port blank")
    save_record(home / PACS_FILE, settings)
