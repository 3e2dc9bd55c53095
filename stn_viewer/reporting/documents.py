"""A signed version with its images, as the exporters take it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from PIL import Image, ImageDraw
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.files import sha256
from stn_viewer.reading.store.rows import load_version
from stn_viewer.reporting.report import ReportedLesion, ReportedView, SignedReport, report_of
from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.tables.reading import ReportRow
from stn_viewer.workspace.tables.studies import ImageRow

_BOX, _CALIPER = "#5cb3ff", "#7fe08a"


@dataclass(frozen=True)
class KeyImage:
    """A lesion's view with its box and calipers drawn in."""

    lesion: ReportedLesion
    view: ReportedView
    picture: Picture
    drawn: Image.Image  # with square pixels

    @property
    def title(self) -> str:
        frame = f"frame {self.view.frame + 1}" if self.picture.scan.frames > 1 else None
        return ", ".join(filter(None, (self.lesion.title, self.view.plane, frame)))


@dataclass(frozen=True)
class Document:
    report: SignedReport
    images: Mapping[int, ImageEntry]

    def picture(self, image_id: int) -> Picture:
        if not (entry := self.images.get(image_id)):
            raise UserError("an image that this report shows has been taken out of the workspace; amend the report")
        picture = entry.open()
        if sha256(entry.path) != self.report.image_hashes[image_id]:
            raise UserError(
                f"the workspace's copy of {entry.name} is not the one that was signed; import the original again"
            )
        return picture

    def key_images(self) -> Iterator[KeyImage]:
        for lesion in self.report.lesions:
            for view in lesion.views:
                picture = self.picture(view.image_id)
                yield KeyImage(lesion, view, picture, _draw(view, picture))


def load_document(session: Session, archive: Archive, report_id: int) -> Document:
    report = report_of(load_version(session.get_one(ReportRow, report_id)))
    # By their own rows, since a study may have been split since it was signed.
    rows = session.scalars(select(ImageRow).where(ImageRow.id.in_(list(report.image_hashes))).order_by(ImageRow.id))
    images = {
        row.id: ImageEntry(row.id, row.file_name, archive.path(row.sha256), row.frames, row.thumbnail) for row in rows
    }
    return Document(report, images)


def _draw(view: ReportedView, picture: Picture) -> Image.Image:
    scan, stretch = picture.scan, picture.scan.pixel_aspect
    image = Image.fromarray(scan.decode(view.frame)).resize((scan.cols, max(1, round(scan.rows * stretch))))
    draw, stroke = ImageDraw.Draw(image), max(1, round(scan.cols / 300))
    if view.box:
        draw.rectangle((view.box.x0, view.box.y0 * stretch, view.box.x1, view.box.y1 * stretch), None, _BOX, stroke)
    for caliper in view.calipers:
        ends = [(x, y * stretch) for x, y in (caliper.start, caliper.end)]
        draw.line(ends, _CALIPER, stroke)
        for end in ends:
            draw.circle(end, 2 * stroke, _CALIPER)
        x, y = max(ends, key=sum)
        at, text = (x + 5 * stroke, y + 2 * stroke), f"{caliper.size} mm"
        draw.text(at, text, _CALIPER, font_size=10 * stroke, stroke_width=stroke, stroke_fill="black")
    return image
