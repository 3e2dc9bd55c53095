"""A lesion's largest diameter and its volume at each of its scans, against the thresholds that matter."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from engine.tirads.advice import Thresholds
from engine.tirads.growth import AXES, Scan
from engine.tirads.size import volume_ml
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import column

_PLOT_HEIGHT = 160
_SIGNIFICANT_VOLUME = 1.5  # times the first


class GrowthChart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots: list[Any] = []  # pyqtgraph's, which is slow to import: they are made when first shown
        self._scans: list[Scan] = []
        self._thresholds: Thresholds | None = None
        self._drawn: object = None
        self._layout = column(spacing=4)
        self.setLayout(self._layout)

    def present(self, scans: Sequence[Scan], thresholds: Thresholds | None) -> None:
        """The earliest first. The thresholds are those of today's category."""
        self._scans, self._thresholds = [scan for scan in scans if scan.largest], thresholds
        self.setVisible(len(self._scans) > 1)
        if self.isVisible():
            self._draw()

    def showEvent(self, event: QShowEvent) -> None:
        self._draw()

    def _draw(self) -> None:
        if len(self._scans) < 2 or self._drawn == (self._scans, self._thresholds):
            return
        self._drawn = self._scans, self._thresholds
        if not self.plots:
            self.plots = [_new_plot("Largest diameter, mm"), _new_plot("Volume, mL")]
            for plot in self.plots:
                self._layout.addWidget(plot)
        sizes = {scan.day: scan.largest.tenths / 10 for scan in self._scans if scan.largest}
        limits = self._thresholds or Thresholds()
        steps = {"FNA": limits.fna, "Consider FNA": limits.consider, "Follow-up": limits.follow}
        _plot(self.plots[0], sizes, {f"{name} from {mm} mm": mm for name, mm in steps.items() if mm}, "{:.1f}")

        whole = [scan for scan in self._scans if len(scan.diameters) == len(AXES)]
        volumes = {scan.day: volume_ml(scan.diameters) for scan in whole}
        self.plots[1].setVisible(len(volumes) > 1)
        if len(volumes) > 1:
            grown = {f"50% over {whole[0].day:%Y-%m}": _SIGNIFICANT_VOLUME * volumes[whole[0].day]}
            _plot(self.plots[1], volumes, grown, "{:.2f}")


def _new_plot(title: str) -> Any:
    import pyqtgraph

    plot = pyqtgraph.PlotWidget(
        background=colour("panel"), axisItems={"bottom": pyqtgraph.DateAxisItem(utcOffset=0)}, enableMenu=False
    )
    plot.setFixedHeight(_PLOT_HEIGHT)
    plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    plot.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)  # the wheel scrolls the tab
    plot.setAntialiasing(True)
    plot.hideButtons()
    plot.getPlotItem().setContentsMargins(0, 8, 4, 0)
    plot.setLabel("left", title, color=colour("muted").name())
    plot.getAxis("left").enableAutoSIPrefix(False)
    plot.getAxis("left").setWidth(48)
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(colour("faint"))
        plot.getAxis(side).setTextPen(colour("muted"))
    return plot


def _plot(plot: Any, values: Mapping[date, float], lines: Mapping[str, float], form: str) -> None:
    import pyqtgraph

    plot.clear()
    for text, level in lines.items():
        pen = pyqtgraph.mkPen(colour("danger" if text.startswith("FNA") else "muted"), style=Qt.PenStyle.DashLine)
        place = {"position": 0.5, "color": pen.color(), "anchors": [(0.5, 0), (0.5, 0)]}
        plot.addItem(pyqtgraph.InfiniteLine(level, angle=0, pen=pen, label=text, labelOpts=place))
    times, heights = [datetime(*day.timetuple()[:3], tzinfo=UTC).timestamp() for day in values], list(values.values())
    ink = colour("reader")
    plot.plot(
        times, heights, pen=pyqtgraph.mkPen(ink, width=2), symbol="o", symbolSize=7, symbolBrush=ink, symbolPen=None
    )
    labelled = float("inf")
    for time, height in zip(reversed(times), reversed(heights), strict=True):
        if labelled - time > (times[-1] - times[0]) / 10:  # of scans close together, the later is labelled
            labelled, words = time, pyqtgraph.TextItem(form.format(height), colour("text"), anchor=(0.5, 1))
            words.setPos(time, height)
            plot.addItem(words)
    plot.setXRange(times[0], times[-1], padding=0.1)
    plot.setYRange(0, 1.25 * max(*heights, *lines.values(), 0), padding=0)  # from zero, so a small change looks small
