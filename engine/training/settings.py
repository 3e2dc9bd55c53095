"""Settings from a TOML file and from `--set`, checked into a recipe."""

import tomllib
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.errors import UserError
from engine.training.presets import Settings
from engine.training.recipe import Recipe


def read_settings(file: Path | None, pairs: Sequence[str]) -> Settings:
    try:
        settings: dict[str, Any] = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
    except ValueError as error:
        raise UserError(f"{file}: this is not valid TOML ({error})") from None
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--set {pair}: give NAME=VALUE, such as epochs=20")
        settings[name.strip().replace("-", "_")] = value.strip()
    for name in settings.keys() - Recipe.model_fields.keys():
        near = "".join(f"; did you mean {each}?" for each in get_close_matches(name, Recipe.model_fields, 1))
        raise UserError(f"there is no setting named {name!r}{near}")
    return settings


def build_recipe(*layers: Settings) -> Recipe:
    """Later layers win."""
    settings = {name: value for layer in layers for name, value in layer.items()}
    if settings.get("tuning", "frozen") != "frozen" and not any("members" in layer for layer in layers):
        settings["members"] = 1
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise UserError(f"{problem['loc'][0]}={problem['input']}: {cause}" if problem["loc"] else cause) from None
