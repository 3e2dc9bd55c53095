"""A site's risk system, letterhead, units and templates."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from engine.errors import UserError
from engine.records import Record
from engine.tirads.growth import AXES
from engine.tirads.systems import ACR, SYSTEMS
from stn_viewer.reporting.wording.measures import SizeStyle

GLAND = "{gland}"  # in a template: "The thyroid", or after a lobectomy "The remaining thyroid"
_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class Template(Record):
    findings: _Text
    impression: _Text = ""
    if_clear: _Text = ""  # joins the impression when there is no nodule, bed lesion or typed finding


TEMPLATES = {
    "normal": Template(
        findings=f"{GLAND} is normal in size, with a homogeneous background echotexture.",
        if_clear=f"{GLAND} is normal, with no nodule.",
    ),
    "thyroiditis": Template(
        findings=f"{GLAND} is diffusely heterogeneous and hypoechoic.",
        impression="Diffuse change in the thyroid, in keeping with thyroiditis.",
        if_clear="No thyroid nodule.",
    ),
    "goitre": Template(
        findings=f"{GLAND} is enlarged, and contains multiple nodules.",
        impression="Multinodular goitre.",
    ),
    "right_lobectomy": Template(findings="The right lobe has been removed.", impression="Right lobectomy."),
    "left_lobectomy": Template(findings="The left lobe has been removed.", impression="Left lobectomy."),
    "thyroidectomy": Template(
        findings="The thyroid has been removed.",
        impression="Total thyroidectomy.",
        if_clear="No abnormal tissue in the thyroid bed.",
    ),
}
TEMPLATE_TITLES = {
    "normal": "Normal gland",
    "thyroiditis": "Thyroiditis",
    "goitre": "Multinodular goitre",
    "right_lobectomy": "Right lobectomy",
    "left_lobectomy": "Left lobectomy",
    "thyroidectomy": "Total thyroidectomy",
}


def _known_system(key: str) -> str:
    if key not in SYSTEMS:
        raise ValueError(f"must be one of {', '.join(SYSTEMS)}")
    return key


def _every_axis(axes: tuple[str, ...]) -> tuple[str, ...]:
    if sorted(axes) != sorted(AXES):
        raise ValueError(f"must be {', '.join(AXES)} in some order")
    return axes


def _known_templates(templates: dict[str, Template]) -> dict[str, Template]:
    if templates.keys() - TEMPLATES.keys():
        raise ValueError(f"must be among {', '.join(TEMPLATES)}")
    return templates


class ReportSettings(Record):
    system: Annotated[str, AfterValidator(_known_system)] = ACR.key
    letterhead: _Text = ""  # the site's name, and then its address
    unit: Literal["cm", "mm"] = "cm"
    axes: Annotated[tuple[str, ...], AfterValidator(_every_axis)] = AXES
    technique: _Text = "Ultrasound of the thyroid."
    # Only those that the site has changed.
    templates: Annotated[dict[str, Template], AfterValidator(_known_templates)] = Field(default_factory=dict)

    @property
    def style(self) -> SizeStyle:
        return SizeStyle(self.unit, self.axes)

    def template(self, key: str) -> Template:
        return self.templates.get(key, TEMPLATES[key])


def checked_settings(values: dict[str, object]) -> ReportSettings:
    try:
        return ReportSettings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where, what = " ".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ").lower()
        raise UserError(f"{where.replace('_', ' ')}: {what}") from None
