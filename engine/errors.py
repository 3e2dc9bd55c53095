"""Errors whose message is written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can put right. The message is one plain line that names the cause."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Say which file, row or column an error came from."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{where}: {error}") from error


class Problems:
    """Bad input, gathered so that it can all be put right at once."""

    def __init__(self) -> None:
        self.found: list[str] = []

    @contextmanager
    def noted(self, where: object) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.found.append(f"{where}: {error}")

    def raise_any(self) -> None:
        if others := len(self.found[1:]):
            raise UserError(f"{self.found[0]} (and {others} more; `python -m engine.dataset check` lists them)")
        if self.found:
            raise UserError(self.found[0])


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
