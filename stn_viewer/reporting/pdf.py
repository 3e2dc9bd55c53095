"""A signed version as a PDF, with the impression first. Needs a QGuiApplication, for fonts."""

from collections.abc import Iterable, Sequence
from html import escape

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import QColor, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument

from stn_viewer.reporting import diagram
from stn_viewer.reporting.documents import Document
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.reporting.report import ADDENDUM, AMENDMENT, IMPRESSION, TITLE, ReportedLesion, Section, SignedReport

_DOTS_AN_INCH = 96  # so that a pixel in the HTML is a dot
_FOOTER, _KEY_IMAGE, _DIAGRAM = 26, (318, 250), 110
_FIRST = (AMENDMENT, ADDENDUM, IMPRESSION)
_SMALL = "small"
_STYLE = """
body { font-size: 12px; color: #111 }
p { margin: 3px 0; white-space: pre-wrap }
.title { font-size: 19px; font-weight: bold }
.heading { font-size: 13px; font-weight: bold; margin-top: 9px }
th { background-color: #eef0f3; text-align: left }
.cell { border-bottom: 1px solid #c5ccd6 }
.site { font-size: 15px; font-weight: bold }
.small { font-size: 11px; margin: 1px 0 }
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
        _footer(painter, QRectF(0, height, width, _FOOTER), document.report, f"Page {page + 1} of {text.pageCount()}")
    painter.end()
    return bytes(buffer.data().data())


def _footer(painter: QPainter, area: QRectF, report: SignedReport, page: str) -> None:
    """Every page says whose it is."""
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    painter.setPen(QColor("#555"))
    whose = painter.fontMetrics().elidedText(
        " · ".join(report.header), Qt.TextElideMode.ElideRight, int(area.width()) - 90
    )
    painter.drawText(area, Qt.AlignmentFlag.AlignBottom, whose)
    painter.drawText(area, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight, page)


def _paragraphs(lines: Iterable[str], style: str = "") -> str:
    return "".join(f'<p class="{style}">{escape(line) or " "}</p>' for line in lines)


def _section(section: Section) -> str:
    return _paragraphs([section.heading], "heading") + _paragraphs(section.lines)


def _boxed(section: Section) -> str:
    colour = "#eef3fa" if section.heading == IMPRESSION else "#fff1d6"
    heading = f'<p class="heading" style="margin-top: 0">{escape(section.heading)}</p>'
    cell = f'<td bgcolor="{colour}">{heading}{_paragraphs(section.lines)}</td>'
    return f'<table width="100%" cellpadding="7" cellspacing="0" style="margin-top: 6px"><tr>{cell}</tr></table>'


def _table(lesions: Sequence[ReportedLesion]) -> str:
    if not lesions:
        return ""
    columns: dict[str, list[tuple[str, ...]]] = {
        "Finding": [(each.title,) for each in lesions],
        "Place": [(each.place,) for each in lesions],
        "Size": [(each.size_text,) for each in lesions],
        "Category": [(each.category_label,) for each in lesions],
        "Earlier": [each.earlier for each in lesions],
        "Advice": [(each.advice_text,) for each in lesions],
    }
    used = {name: cells for name, cells in columns.items() if any(map(any, cells))}
    head = "".join(f'<th align="left">{_paragraphs([name], _SMALL)}</th>' for name in used)
    rows = "".join(
        f"<tr>{''.join(f'<td class=cell>{_paragraphs(cell, _SMALL)}</td>' for cell in row)}</tr>"
        for row in zip(*used.values(), strict=True)
    )
    style = "border-collapse: collapse; margin-top: 10px"
    return f'<table width="100%" cellpadding="3" style="{style}"><thead><tr>{head}</tr></thead>{rows}</table>'


def _laid_out(document: Document) -> QTextDocument:
    report, text = document.report, QTextDocument()
    text.setDefaultStyleSheet(_STYLE)

    def embedded(name: str, image: QImage, within: tuple[int, int]) -> str:
        text.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        size = image.size().scaled(*within, Qt.AspectRatioMode.KeepAspectRatio)
        return f'<img src="{name}" width="{size.width()}" height="{size.height()}">'

    cells = []
    for index, key in enumerate(document.key_images()):
        image = embedded(f"key{index}", as_qimage(key.drawn), _KEY_IMAGE)
        cells.append(f'<td width="50%"><p>{image}</p>{_paragraphs([key.title])}</td>')
    # Six images fill a page, and a table row would otherwise split from its caption.
    gallery = "".join(
        ('<p class="heading" style="page-break-before: always">Key images</p>' if start % 6 == 0 else "")
        + f'<table width="100%" cellpadding="4"><tr>{"".join(cells[start : start + 2])}</tr></table>'
        for start in range(0, len(cells), 2)
    )
    site, address = report.letterhead[:1], report.letterhead[1:]
    letterhead = f"{_paragraphs(site, 'site')}{_paragraphs(address, _SMALL)}<hr>" if site else ""
    figure = embedded("diagram", _diagram(report), (_DIAGRAM, _DIAGRAM))
    half = (len(report.header) + 1) // 2
    facts = "".join(f"<td>{_paragraphs(lines, _SMALL)}</td>" for lines in (report.header[:half], report.header[half:]))
    heading = f'{_paragraphs([TITLE], "title")}<table width="100%"><tr>{facts}</tr></table>'
    top = f'<table width="100%"><tr><td>{heading}</td><td width="{_DIAGRAM}" align="right">{figure}</td></tr></table>'
    first = "".join(_boxed(each) for heading in _FIRST for each in report.sections if each.heading == heading)
    rest = "".join(_section(each) for each in report.sections if each.heading not in _FIRST)
    text.setHtml(f"<body>{letterhead}{top}{first}{_table(report.lesions)}{rest}{gallery}</body>")
    return text


def _diagram(report: SignedReport) -> QImage:
    zoom = 5
    image = QImage(zoom * diagram.SIDE, zoom * diagram.SIDE, QImage.Format.Format_RGB32)
    image.fill("white")
    painter = QPainter(image)
    painter.scale(zoom, zoom)
    nodules = [each for each in report.lesions if each.kind == "nodule"]
    markers = [diagram.Marker(each.number, each.side, each.pole, each.rank) for each in nodules]
    diagram.paint_diagram(painter, markers, QColor("#eef0f3"), QColor("#555"), absent=report.absent_lobes)
    painter.end()
    return image
