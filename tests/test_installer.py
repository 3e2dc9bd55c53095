import runpy
from pathlib import Path

import pytest

qt_libraries = runpy.run_path(str(Path(__file__).parent.parent / "installer/qt_libraries.py"))


@pytest.mark.parametrize(
    ("library", "package"),
    [
        ("libEGL.so.1", "libegl1"),
        ("libxcb-cursor.so.0", "libxcb-cursor0"),
        ("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
        ("libdbus-1.so.3", "libdbus-1-3"),
        ("libX11-xcb.so.1", "libx11-xcb1"),
        ("libglib-2.0.so.0", "libglib2.0-0"),
    ],
)
def test_missing_libraries_are_named_as_debian_names_them(library, package):
    assert qt_libraries["debian_package"](library) == package
