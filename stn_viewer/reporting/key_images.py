"""A nodule's views with its box and calipers drawn in."""

from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image, ImageDraw

from engine.errors import UserError
from engine.files import sha256
from engine.imaging.geometry import Plane
from stn_viewer.reading.measuring import calipers_on
from stn_viewer.reading.read import ReadView
from stn_viewer.reading.study import ReportedNodule
from stn_viewer.reporting.documents import Document
from stn_viewer.studies.records import Picture

_BOX, _CALIPER = "#5cb3ff", "#7fe08a"


@dataclass(frozen=True)
class KeyImage:
    nodule: ReportedNodule
    plane: Plane
    view: ReadView
    picture: Picture
    drawn: Image.Image  # with square pixels

    @property
    def title(self) -> str:
        frame = f", frame {self.view.frame + 1}" if self.picture.scan.frames > 1 else ""
        return f"Nodule {self.nodule.number}, {self.plane}{frame}"


def signed_picture(document: Document, image_id: int) -> Picture:
    entry = document.images[image_id]
    picture = entry.open()
    if sha256(entry.path) != document.signed.image_hashes[image_id]:
        raise UserError(
            f"the workspace's copy of {entry.name} is not the one that was signed; import the original again"
        )
    return picture


def key_images(document: Document) -> Iterator[KeyImage]:
    for nodule in document.signed.nodules:
        for plane, view in nodule.read.views.items():
            picture = signed_picture(document, view.image_id)
            yield KeyImage(nodule, plane, view, picture, _draw(nodule, view, picture))


def _draw(nodule: ReportedNodule, view: ReadView, picture: Picture) -> Image.Image:
    scan, stretch = picture.scan, picture.scan.pixel_aspect
    image = Image.fromarray(scan.decode(view.frame)).resize((scan.cols, max(1, round(scan.rows * stretch))))
    draw, stroke = ImageDraw.Draw(image), max(1, round(scan.cols / 300))
    if view.box:
        draw.rectangle((view.box.x0, view.box.y0 * stretch, view.box.x1, view.box.y1 * stretch), None, _BOX, stroke)
    for each in calipers_on(nodule.read, view.source):
        if each.caliper:
            ends = [(x, y * stretch) for x, y in (each.caliper.start, each.caliper.end)]
            draw.line(ends, _CALIPER, stroke)
            for end in ends:
                draw.circle(end, 2 * stroke, _CALIPER)
            x, y = max(ends, key=sum)
            text = f"{each.size} mm"
            draw.text(
                (x + 5 * stroke, y + 2 * stroke),
                text,
                _CALIPER,
                font_size=10 * stroke,
                stroke_width=stroke,
                stroke_fill="black",
            )
    return image
