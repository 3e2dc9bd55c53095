"""What can be advised for a nodule, and the sizes and intervals at which a guideline advises it."""

from dataclasses import dataclass
from enum import StrEnum

from engine.tirads.size import Size


class Advice(StrEnum):
    NONE = "none"
    FOLLOW = "follow"
    CONSIDER = "consider"  # the guideline leaves FNA open
    FNA = "fna"
    SIZE_NEEDED = "size_needed"
    CONFLICT = "conflict"
    CYTOLOGY = "cytology"


@dataclass(frozen=True)
class Thresholds:
    """The smallest reported size, in whole millimetres, for each advice. A guideline's ">10" is 11."""

    fna: int | None = None
    consider: int | None = None
    follow: int | None = None

    def _steps(self) -> list[tuple[Advice, int]]:
        steps = ((Advice.FNA, self.fna), (Advice.CONSIDER, self.consider), (Advice.FOLLOW, self.follow))
        return [(advice, mm) for advice, mm in steps if mm is not None]

    def advice(self, size: Size | None) -> Advice:
        if size is None and any(mm for _, mm in self._steps()):
            return Advice.SIZE_NEEDED
        reported = size.reported_mm if size else 0
        return next((advice for advice, mm in self._steps() if reported >= mm), Advice.NONE)

    def __str__(self) -> str:
        names = {Advice.FNA: "FNA", Advice.CONSIDER: "consider FNA", Advice.FOLLOW: "follow-up"}
        steps = [f"{names[advice]} {f'from {mm} mm' if mm else 'at any size'}" for advice, mm in self._steps()]
        return ", ".join(reversed(steps)) or "no FNA or follow-up at any size"


@dataclass(frozen=True)
class Schedule:
    """When a stable nodule is scanned again. With neither field, the guideline names no interval."""

    months: tuple[int, ...] = ()  # counted from the first scan
    then_every: int | None = None

    @property
    def ends(self) -> bool:
        return bool(self.months) and self.then_every is None
