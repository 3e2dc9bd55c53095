"""The people who use a workspace, and what each role may do."""

import os
import sys
from dataclasses import dataclass
from enum import Enum, StrEnum

from engine.errors import UserError


class Role(StrEnum):
    SONOGRAPHER = "sonographer"
    RADIOLOGIST = "radiologist"
    ANNOTATOR = "annotator"
    ADMINISTRATOR = "administrator"


class Permission(Enum):
    """Each value completes "may not …"."""

    READ = "enter findings"
    SIGN = "sign reports"
    LABEL = "label cases"
    ADMINISTER = "do this without an administrator"


_PERMISSIONS = {
    Role.SONOGRAPHER: {Permission.READ, Permission.LABEL},
    Role.RADIOLOGIST: {Permission.READ, Permission.SIGN, Permission.LABEL},
    Role.ANNOTATOR: {Permission.LABEL},
    Role.ADMINISTRATOR: set(Permission),
}


@dataclass(frozen=True)
class User:
    user_id: int
    account: str
    name: str  # as reports print it
    role: Role

    def may(self, permission: Permission) -> bool:
        return permission in _PERMISSIONS[self.role]

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise UserError(f"{self.name} has the role of {self.role}, and may not {permission.value}")


def system_account() -> str:
    """From the system, and not from a variable that anyone can set."""
    if sys.platform == "win32":
        return os.getlogin()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        return f"user {os.getuid()}"
