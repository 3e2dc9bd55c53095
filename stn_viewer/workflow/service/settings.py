"""What the service does. Without its file, it does nothing and opens no port."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from engine.errors import UserError, first_line, located
from engine.records import Record
from stn_viewer.studies.pacs.settings import Secured, Title, Trimmed, checked
from stn_viewer.workspace.layout import RECEIVER_FILE


class Sender(Record):
    title: Title
    host: Trimmed = Field(min_length=1)


class Listen(Secured):
    address: Trimmed = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    title: Title = "STNVIEWER"
    senders: tuple[Sender, ...] = Field(min_length=1)


class Poll(Record):
    every_seconds: float = Field(120, ge=1)
    days: int = Field(2, ge=1, le=31)  # today, and those before it


class Watch(Record):
    folder: Path


class ServiceSettings(Record):
    listen: Listen | None = None
    poll: Poll | None = None
    watch: Watch | None = None
    priors: bool = True
    quiet_seconds: float = Field(15, ge=0, le=3600)  # without an image, after which a study is taken to be whole

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.listen or self.poll or self.watch):
            raise ValueError("it needs a [listen], [poll] or [watch] section")
        return self


def load_service_settings(home: Path) -> ServiceSettings:
    if not (path := home / RECEIVER_FILE).exists():
        raise UserError(f"the service is off until it is set up: write {path}, as docs/pacs.md describes")
    with located(path):
        try:
            return checked(ServiceSettings, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            raise UserError(first_line(error)) from None
