"""What the packages hold that the app never uses. Qt's wheel also has tools and modules that are GPL only."""

import ast
import sys
from collections.abc import Set

from recipe.release import WINDOWS, Release, remove, run

_UNUSED = (
    *("**/__pycache__", "**/tests", "**/*.pyx", "**/*.pxd", "**/*.h", "**/*.a", "**/*.lib", "**/*.cpp", "**/*.cc"),
    *("_gdcm/**/*.exe", "onnx/backend/test", "onnxruntime/tools", "onnxruntime/transformers"),
    *("pydicom/data/charset_files", "pydicom/data/test_files", "*.dist-info/sboms"),
    *("numpy/**/*.pyi", "scipy/**/*.pyi", "shiboken6/include", "shiboken6/lib", "PIL/_avif.*", "PIL/_imagingtk.*"),
)
_QT_PLUGINS = (
    *("platforms/*qoffscreen.*", "platforms/*qxcb.*", "platforms/qwindows.*", "iconengines/*"),
    *("imageformats/*qjpeg.*", "imageformats/*qsvg.*", "platformthemes/*qxdgdesktopportal.*"),
    *("platforminputcontexts/*compose*", "platforminputcontexts/*ibus*"),
)


def modules_in_use(release: Release) -> set[str]:
    """What our imports of the large libraries load, wherever in the code they are."""
    sources = [file for ours in ("engine", "stn_viewer") for file in (release.packages / ours).rglob("*.py")]
    nodes = [node for file in sources for node in ast.walk(ast.parse(file.read_bytes()))]
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    large = sorted(line for line in imports if line.split()[1].startswith(("PySide6", "pyqtgraph", "scipy")))
    script = ["import sys", "sys.path[0] = sys.argv[1]", *large, "print(*sys.modules)"]
    return set(run(sys.executable, "-B", "-c", "\n".join(script), release.packages).split())


def trim(release: Release, in_use: Set[str]) -> None:
    for pattern in _UNUSED:
        remove(release.packages.glob(pattern))
    remove(release.folder.glob("setup/**/__pycache__"))
    parts = [file.parent for file in release.packages.glob("scipy/[!_]*/__init__.py")]
    remove(part for part in parts if f"scipy.{part.name}" not in in_use)
    _trim_qt(release, {name.removeprefix("PySide6.") for name in in_use if name.startswith("PySide6.Qt")})


def _trim_qt(release: Release, qt_modules: Set[str]) -> None:
    pyside, plugins = release.packages / "PySide6", release.qt / "plugins"
    patterns = ["*.py", "*pyside6.abi3.*", "support/**/*.py", *(f"{module}.*[!i]" for module in qt_modules)]
    if WINDOWS:
        patterns += ["msvcp*.dll", "vcruntime*.dll", "icu*.dll", *(f"Qt6{module[2:]}.dll" for module in qt_modules)]
        patterns += ["Qt6Svg.dll"]  # the icon's plugins link to it
    else:
        patterns += ["Qt/lib/*"]  # `linking` knows which of these are needed
    kept = {file for pattern in patterns for file in pyside.glob(pattern)}
    kept |= {file for pattern in _QT_PLUGINS for file in plugins.glob(pattern)}
    remove(path for path in pyside.rglob("*") if not path.is_dir() and path not in kept)
    for folder in sorted(pyside.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
