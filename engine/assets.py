"""Where the files that ship with the program are."""

from importlib import resources
from pathlib import Path


def asset(name: str) -> Path:
    return Path(str(resources.files("stn_assets") / name))


def starter_folder() -> Path:
    return asset("starter")
