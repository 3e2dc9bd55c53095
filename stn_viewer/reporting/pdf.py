"""The report as a PDF, with the diagram and key images. Needs a QGuiApplication, for fonts."""

from collections.abc import Iterable
from html import escape

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import QColor, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument

from stn_viewer.reading.study import Section
from stn_viewer.reporting import diagram
from stn_viewer.reporting.documents import Document
from stn_viewer.reporting.key_images import key_images
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.reporting.text import TITLE, closing_sections, opening_lines

_DOTS_AN_INCH = 96  # so that a pixel in the HTML is a dot
_FOOTER, _KEY_IMAGE, _DIAGRAM = 26, (318, 260), 150
_STYLE = """
body { font-size: 13px; color: #111 }
h1 { font-size: 20px; margin-bottom: 6px }
h2 { font-size: 14px; margin-top: 12px; margin-bottom: 3px }
p { margin: 1px 0; white-space: pre-wrap }
"""


def report_pdf(document: Document) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(TITLE)
    writer.setCreator("STN Viewer")
    writer.setResolution(_DOTS_AN_INCH)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(18, 16, 18, 12), QPageLayout.Unit.Millimeter)
    width, height = writer.width(), writer.height() - _FOOTER
    text = _laid_out(document)
    text.documentLayout().setPaintDevice(writer)
    text.setPageSize(QSizeF(width, height))
    painter = QPainter(writer)
    for page in range(text.pageCount()):
        if page:
            writer.newPage()
        painter.save()
        painter.translate(0, -page * height)
        text.drawContents(painter, QRectF(0, page * height, width, height))
        painter.restore()
        _footer(painter, QRectF(0, height, width, _FOOTER), document, f"Page {page + 1} of {text.pageCount()}")
    painter.end()
    return bytes(buffer.data().data())


def _footer(painter: QPainter, area: QRectF, document: Document, page: str) -> None:
    """Every page says whose it is."""
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    painter.setPen(QColor("#555"))
    whose = painter.fontMetrics().elidedText(
        " · ".join(document.signed.patient), Qt.TextElideMode.ElideRight, int(area.width()) - 90
    )
    painter.drawText(area, Qt.AlignmentFlag.AlignBottom, whose)
    painter.drawText(area, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight, page)


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line) or ' '}</p>" for line in lines)


def _sections(sections: Iterable[Section]) -> str:
    return "".join(f"<h2>{escape(section.heading)}</h2>{_paragraphs(section.lines)}" for section in sections)


def _laid_out(document: Document) -> QTextDocument:
    signed, text = document.signed, QTextDocument()
    text.setDefaultStyleSheet(_STYLE)

    def embedded(name: str, image: QImage, within: tuple[int, int]) -> str:
        text.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        size = image.size().scaled(*within, Qt.AspectRatioMode.KeepAspectRatio)
        return f'<img src="{name}" width="{size.width()}" height="{size.height()}">'

    cells: dict[int, list[str]] = {}
    for index, key in enumerate(key_images(document)):
        image = embedded(f"key{index}", as_qimage(key.drawn), _KEY_IMAGE)
        cells.setdefault(key.nodule.number, []).append(f'<td width="50%"><p>{image}</p><p>{escape(key.title)}</p></td>')
    # Three nodules' images fill a page, and a table row would otherwise split from its caption.
    gallery = "".join(
        ('<h2 style="page-break-before: always">Key images</h2>' if index % 3 == 0 else "")
        + f'<table width="100%" cellpadding="4"><tr>{"".join(row)}</tr></table>'
        for index, row in enumerate(cells.values())
    )
    figure = embedded("diagram", _diagram(document), (_DIAGRAM, _DIAGRAM))
    heading = f"<h1>{TITLE}</h1>{_paragraphs(opening_lines(signed, document.addenda))}"
    top = f'<table width="100%"><tr><td>{heading}</td><td width="{_DIAGRAM}" align="right">{figure}</td></tr></table>'
    text.setHtml(
        f"<body>{top}{_sections([*signed.sections, *closing_sections(signed, document.addenda)])}{gallery}</body>"
    )
    return text


def _diagram(document: Document) -> QImage:
    zoom = 5
    image = QImage(zoom * diagram.SIDE, zoom * diagram.SIDE, QImage.Format.Format_RGB32)
    image.fill("white")
    painter = QPainter(image)
    painter.scale(zoom, zoom)
    reads = {nodule.number: nodule.read for nodule in document.signed.nodules}
    diagram.paint_diagram(painter, reads, QColor("#eef0f3"), QColor("#555"))
    painter.end()
    return image
