"""The checked records that manifests, suggestions and messages are built from."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Reliability(Record):
    """Cross-validated agreement with the training data's labels."""

    kappa: float
    interval: tuple[float, float]
    cases: int

    @property
    def word(self) -> str:
        return "poor" if self.kappa < 0.2 else "weak" if self.kappa < 0.4 else "fair" if self.kappa < 0.6 else "good"
