"""Small pieces of English that the windows and the commands share."""


def counted(count: int, noun: str) -> str:
    """With a noun whose plural adds an s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
