"""Does this release run here? It loads every module and draws with Qt, and opens no workspace."""

import importlib
import pkgutil
import sys
from importlib.util import find_spec


def _import_all(package: str, *, may_need_extras: bool) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        try:
            if not module.name.endswith((".__main__", ".migrations.env")):  # scripts, which run when loaded
                importlib.import_module(module.name)
            if module.ispkg:
                _import_all(module.name, may_need_extras=may_need_extras)
        except ModuleNotFoundError as error:
            # A package that was left out is expected. A piece missing from one that is here is not.
            if not may_need_extras or find_spec(str(error.name).partition(".")[0]):
                raise


def main() -> None:
    _import_all("engine", may_need_extras=True)  # first, since it turns ONNX Runtime's telemetry off
    _import_all("stn_viewer", may_need_extras=False)
    for needed in ("engine.inference.server", "engine.prepare", "gdcm"):
        importlib.import_module(needed)

    from PySide6.QtGui import QFontDatabase, QImage
    from PySide6.QtWidgets import QApplication

    from engine.assets import asset

    _application = QApplication(["self-test", *(["-platform", "offscreen"] if sys.platform == "linux" else [])])
    if not QFontDatabase.families():
        sys.exit("Qt finds no font")
    if QImage(str(asset("icon.svg"))).isNull():
        sys.exit("Qt cannot draw the icon")


if __name__ == "__main__":
    main()
