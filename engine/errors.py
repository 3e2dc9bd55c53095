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


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
