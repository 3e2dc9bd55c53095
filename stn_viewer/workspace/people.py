"""Users and the audit log in the database."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from stn_viewer.workspace.tables.base import EventRow, ReaderRow, in_utc
from stn_viewer.workspace.users import Permission, Role, User

_LONGEST_NAME = 64  # what a DICOM person name holds
_ADMINISTRATORS = select(ReaderRow.id).filter_by(role=Role.ADMINISTRATOR.value)


@dataclass(frozen=True)
class Event:
    at: datetime
    account: str
    action: str
    study_id: int | None
    details: dict[str, Any]


def reader_named(session: Session, name: str) -> ReaderRow:
    """The row of an account or of an imported table's author, added if it is new."""
    session.add(row := session.scalar(select(ReaderRow).filter_by(name=name)) or ReaderRow(name=name, blind=False))
    session.flush()
    return row


def printed_name(row: ReaderRow) -> str:
    return row.printed_name or row.name


def user_of(row: ReaderRow) -> User:
    assert row.role
    return User(row.id, row.name, printed_name(row), Role(row.role))


def enrol(session: Session, account: str) -> ReaderRow:
    """A workspace's first user is its administrator, and later ones start as radiologists."""
    row = reader_named(session, account)
    if row.role is None:
        row.role = (Role.RADIOLOGIST if session.scalar(_ADMINISTRATORS) else Role.ADMINISTRATOR).value
    return row


def users(session: Session) -> list[User]:
    rows = session.scalars(select(ReaderRow).where(ReaderRow.role.is_not(None)).order_by(ReaderRow.id))
    return list(map(user_of, rows))


def change_user(session: Session, by: User, account: str, name: str | None, role: Role | None) -> User:
    """Anyone may set their own printed name. The rest is for an administrator, who can also add an account ahead."""
    if role or account != by.account:
        by.require(Permission.ADMINISTER)
    row = enrol(session, account)
    if name is not None:
        if len(name := " ".join(name.split())) > _LONGEST_NAME:
            raise UserError(f"a printed name can have up to {_LONGEST_NAME} characters")
        row.printed_name = name
    if role:
        row.role = role.value
        if not session.scalar(_ADMINISTRATORS):
            raise UserError("the workspace would have no administrator; make someone else one first")
    log_event(session, by, "changed a user", account=account, name=row.printed_name, role=row.role)
    return user_of(row)


def log_event(session: Session, by: User, action: str, study_id: int | None = None, **details: Any) -> None:
    session.add(EventRow(reader_id=by.user_id, action=action, study_id=study_id, details=details))


def events(session: Session, study_id: int | None = None) -> list[Event]:
    """All of them, or one study's, the earliest first."""
    query = select(EventRow).order_by(EventRow.id)
    rows = session.scalars(query if study_id is None else query.filter_by(study_id=study_id))
    return [Event(in_utc(row.created_at), row.reader.name, row.action, row.study_id, row.details) for row in rows]
