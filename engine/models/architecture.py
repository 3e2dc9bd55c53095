"""The sizes of a CMCNet, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    token_width: int  # of a view's pooled tokens
    statistic_count: int  # echo statistics, which follow them in a view's vector
    text_width: int
    branch_width: int = 64  # what each of the two is projected to
    head_width: int = 128
    aligned_width: int = 64
    dropout: float = 0.3
