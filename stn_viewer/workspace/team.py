"""Where a team's database and shared folder are. Without this file, a workspace is one workstation's own."""

from contextlib import closing
from pathlib import Path

from pydantic import Field, ValidationError
from sqlalchemy import URL, make_url, select
from sqlalchemy.exc import ArgumentError

from engine.errors import UserError
from engine.files import written_whole
from engine.records import Record
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.layout import IMAGES_FOLDER, TEAM_FILE
from stn_viewer.workspace.tables.studies import ImageRow
from stn_viewer.workspace.users import system_account


class Team(Record):
    database: str = Field(repr=False)  # it may hold a password
    folder: Path

    @property
    def url(self) -> URL:
        try:
            url = make_url(self.database)
        except (ArgumentError, ValueError):
            url = URL.create("")
        # An @ in the host is the tail of a password, which a failure to connect would quote.
        if url.drivername not in ("postgresql", "postgres") or not (url.username and url.database and url.host):
            raise UserError("the database's URL should look like postgresql://USER@HOST:5432/NAME")
        if "@" in url.host + url.database:
            raise UserError("write an @ in the database's password as %40")
        if unknown := set(url.query) - {"sslrootcert", "sslmode"}:
            raise UserError(f"the database's URL takes sslrootcert and sslmode, but not {min(unknown)}")
        if url.query.get("sslmode") not in (None, "verify-full", "require", "disable"):
            raise UserError("sslmode can be verify-full, require or disable")
        return url

    @property
    def reader(self) -> str:
        """Two people stay two readers even if they share a database login, or an account's name."""
        account, login = system_account(), self.url.username
        return account if account == login else f"{login} ({account})"

    def shared_folder(self) -> Path:
        if not self.folder.is_dir():
            raise UserError(f"the team's folder {self.folder} is not there; is it mounted?")
        return self.folder


def load_team(home: Path) -> Team | None:
    path = home / TEAM_FILE
    try:
        return Team.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise UserError(f"{path} is damaged; run `stn-admin join` again") from None


def join_team(home: Path, team: Team) -> None:
    """Saved only once the database and the folder have both answered."""
    folder = team.shared_folder()
    with closing(Database(team.url, home)) as database, database.transaction() as session:
        images = session.scalars(select(ImageRow.sha256).limit(10)).all()
    # This seat's imports would go where nobody else could open them.
    if images and not any(any((folder / IMAGES_FOLDER).glob(f"*/{image}")) for image in images):
        raise UserError(f"{folder} is not this team's folder: the database's images are not in it")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(home / TEAM_FILE) as partial:
        partial.touch(mode=0o600)
        partial.write_text(team.model_dump_json(indent=2), encoding="utf-8")
