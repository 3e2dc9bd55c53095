import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "installer"))

import qt_libraries
from recipe import application, archive, licences, trimming
from recipe.release import Release
from stn_setup import releases, system
from stn_setup.own_files import SetupError

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it runs the Linux package's shell scripts")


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
    assert qt_libraries.debian_package(library) == package


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "Zoë's $home 100%").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(system, "flush_to_disk", lambda: None)  # a busy disk takes seconds
    return folder


@pytest.fixture
def install(tmp_path, home):
    """Installs a package whose Python is a script that prints its version and arguments."""
    if not hasattr(tarfile, "data_filter"):
        pytest.skip("the installer runs in the package's own Python, which is later than 3.11.3")

    def run(version, *, self_test="exit 0", cut=False):
        start = f'#!/bin/sh\n[ "$2" = stn_setup.self_test ] && {{ {self_test}; }}\nprintf "%s\\n" {version} "$@"\n'
        unpacked = write(tmp_path / version, {"start": start})
        record = {"METADATA": "Name: stn-viewer", "entry_points.txt": "[console_scripts]\nstn-viewer = app:main"}
        with tarfile.open(payload := unpacked / releases.PAYLOAD, "w:xz") as tar:
            tar.add(write(tmp_path / "record", record), "packages/stn_viewer-1.dist-info")
        if cut:
            payload.write_bytes(payload.read_bytes()[:100])
        return releases.install(unpacked, system.default_prefix())

    return run


def started(*arguments):
    return subprocess.check_output([system.command_path("stn-viewer"), *arguments], text=True).splitlines()


@on_linux
def test_an_upgrade_replaces_the_release_and_commands_pass_their_arguments(install):
    old, new = install("old"), install("new")
    assert started("a b") == ["new", "-c", "from app import main; main()", "a b"]
    assert new.exists() and not old.exists()


@on_linux
@pytest.mark.parametrize(
    ("fault", "error", "reason"),
    [
        ({"self_test": "echo 'no GLIBC_2.34' >&2; exit 1"}, SetupError, "GLIBC"),
        ({"cut": True}, (EOFError, tarfile.TarError), None),
    ],
)
def test_a_failed_upgrade_changes_nothing(install, home, fault, error, reason):
    install("old")
    before = names_in(home)
    with pytest.raises(error, match=reason):
        install("new", **fault)
    assert started()[0] == "old"
    assert names_in(home) == before


@on_linux
def test_an_open_release_outlives_an_upgrade_and_blocks_uninstalling(install):
    old = install("old")
    with subprocess.Popen([shutil.copy(shutil.which("cat"), old)], stdin=subprocess.PIPE):
        new = install("new")
        assert (old / "start").exists()
        with pytest.raises(SetupError, match="is running"):
            releases.uninstall(new)
    releases.uninstall(new)
    assert not system.default_prefix().exists()


@on_linux
def test_uninstalling_removes_only_what_was_installed(install, home):
    others = {".local/share/stn-viewer/workspace.sqlite3": "", ".local/opt/stn-viewer/release-notes/a.txt": ""}
    write(home, others)
    releases.uninstall(install("only"))
    assert names_in(home) == set(others)


@on_linux
def test_a_command_that_pip_wrote_is_not_replaced(install, home):
    write(home, {".local/bin/stn-viewer": "#!/bin/sh\necho pip"})
    with pytest.raises(SetupError, match="not from this installer"):
        install("new")
    assert started() == ["pip"]


@on_linux
def test_two_installers_do_not_run_at_once(install):
    with (install("old").parent / "setup.lock").open("wb") as file:
        system.lock(file)
        with pytest.raises(SetupError, match="another installer"):
            install("new")


@on_linux
def test_the_menu_entry_escapes_the_home_folder(install, home):
    install("only")
    entry = (home / ".local/share/applications/stn-viewer.desktop").read_text(encoding="utf-8")
    assert f"""Exec="{home.parent}/Zoë's \\\\$home 100%%/.local/bin/stn-viewer" %F\n""" in entry


@on_linux
def test_the_script_unpacks_itself_and_refuses_a_cut_copy(tmp_path, home):
    script = archive.as_shell_script(write(tmp_path / "a package", {"start": '#!/bin/sh\necho "$@"'}))
    assert shlex.split(subprocess.check_output(["sh", script, "--prefix=x"], text=True))[-2:] == [
        "install",
        "--prefix=x",
    ]
    assert not names_in(home)
    os.truncate(script, script.stat().st_size - 1)
    result = subprocess.run(["sh", script], capture_output=True, text=True)
    assert result.returncode and "damaged or incomplete" in result.stderr and not result.stdout


def test_reading_needs_every_dependency_but_torch_and_the_extras():
    listed = ["numpy>=2", "torch>=2.6", "huggingface_hub", "brand-new", 'transformers; extra == "train"']
    assert application.needed_for_reading(listed) == ["numpy>=2", "brand-new"]


@pytest.mark.parametrize(
    ("licence", "choices"),
    [
        ("LGPL-3.0-only OR GPL-2.0-only OR GPL-3.0-only", ["LGPL-3.0-only"]),
        ("GPL-3.0-only WITH GCC-exception-3.1", ["GPL-3.0-only WITH GCC-exception-3.1"]),
        ("MIT AND GPL-2.0-or-later", []),
        ("AGPL-3.0-only", []),
        ("GNU General Public License v3 (GPLv3)", []),
    ],
)
def test_gpl_is_never_a_choice(licence, choices):
    assert licences.without_gpl(licence) == choices


@on_linux
def test_only_the_qt_modules_and_plugins_in_use_are_kept(tmp_path):
    kept = {"__init__.py", "QtCore.abi3.so", "Qt/plugins/platforms/libqxcb.so"}
    unused = {
        "designer",
        "QtCore.pyi",
        "QtQml.abi3.so",
        "Qt/plugins/platforminputcontexts/libqtvirtualkeyboardplugin.so",
    }
    pyside = write(tmp_path / "packages/PySide6", dict.fromkeys(kept | unused, ""))
    trimming.trim(Release(tmp_path), {"PySide6.QtCore"})
    assert names_in(pyside) == kept
