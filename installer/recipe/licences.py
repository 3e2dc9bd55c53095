"""The licence of everything in the package, and the notice that the installer shows."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path
from string import Template

from recipe.release import FILES, Release, pip_install

_STANDARD_TEXTS = "spdx==2.5.1"  # for the parts that name a licence and do not include it
_STANDARD_NAMES = {"FreeBSD": "BSD-2-Clause-FreeBSD"}  # as pycocotools calls it
_LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    name: str
    version: str
    licence: str
    source: str
    texts: tuple[Path, ...] = ()


def without_gpl(licence: str) -> list[str]:
    """The choices that a licence expression leaves. GCC's runtime exception lifts the GPL from programs that link."""
    gpl = re.compile(r"(?<!L)GPL(?![\w.+-]* WITH GCC-exception)|GNU (Affero )?General Public")
    return [choice for choice in licence.split(" OR ") if not gpl.search(choice)]


def gather(release: Release, environment: Path, scratch: Path) -> None:
    pip_install(scratch, "--no-deps", _STANDARD_TEXTS)
    standard = {file.stem: file for file in (scratch / "spdx/data").glob("*.txt")}
    wheels = [_wheel(each) for each in distributions(path=[str(release.packages)]) if each.name != "stn-viewer"]
    parts = [*wheels, *_conda_packages(release, environment), *_inside_wheels(release), _encoder(release)]
    lines = []
    for part in sorted(parts, key=lambda part: part.name.lower()):
        if not (choices := without_gpl(part.licence)):
            sys.exit(f"error: {part.name} is {part.licence}, and the package must hold nothing GPL")
        names = [name.removesuffix("-only").removesuffix("-or-later") for name in choices[0].split()]
        names += ["GPL-3.0"] if "LGPL-3.0" in names else []  # the LGPL is a list of additions to it
        texts = part.texts or tuple(standard[name] for name in names if name in standard)
        if not texts and part.licence != "blessing":  # SQLite is in the public domain
            sys.exit(f"error: {part.name} has no licence text, and {part.licence!r} is not a standard one")
        (folder := release.folder / "licences" / part.name.replace("/", "-")).mkdir(parents=True)
        for number, text in enumerate(texts):
            shutil.copyfile(text, folder / (f"{number}-{text.name}" if (folder / text.name).exists() else text.name))
        lines.append(f"{part.name} {part.version}\n    {' OR '.join(choices)}\n    {part.source}\n")
    (release.folder / "licences/INDEX.txt").write_text("\n".join(lines), encoding="utf-8")
    notice = Template((FILES / "NOTICE.txt").read_text(encoding="utf-8"))
    version = release.distribution("stn-viewer").version
    (release.folder / "NOTICE.txt").write_text(notice.substitute(version=version), encoding="utf-8")
    shutil.copyfile(release.starter / "README.md", release.folder / "MODEL-CARD.md")


def _wheel(wheel: Distribution) -> Part:
    about = wheel.metadata.json
    classified = [each.split(" :: ")[-1] for each in about.get("classifier", ()) if each.startswith("License ::")]
    named = str(about.get("license_expression") or " OR ".join(classified) or about.get("license") or "See its text")
    labelled = sorted(about.get("project_url", ()), key=lambda link: not re.match("(?i)source|repo|home", link))
    links = [*(link.partition(", ")[2] for link in labelled), str(about.get("home_page", ""))]
    files = [Path(str(file.locate())) for file in wheel.files or () if _LICENCE_FILE.search(str(file))]
    texts = tuple(file for file in files if file.is_file() and file.suffix != ".py")
    return Part(wheel.name, wheel.version, _STANDARD_NAMES.get(named, named.splitlines()[0]), links[0], texts)


def _conda_packages(release: Release, environment: Path) -> Iterator[Part]:
    """Those that still have a program, library or font in the release."""
    kept = {file.name for file in release.python.rglob("*") if re.search(r"\.(so|dll|pyd|ttf)\b", file.name)}
    for file in (environment / "conda-meta").glob("*.json"):
        record = json.loads(file.read_bytes())
        if kept & {Path(name).name for name in record["files"]}:
            info = Path(record["extracted_package_dir"], "info")
            texts = tuple(filter(Path.is_file, sorted(info.glob("licenses/**/*"))))
            home = json.loads((info / "about.json").read_bytes()).get("home", "")
            yield Part(record["name"], record["version"], record["license"], home, texts)


def _inside_wheels(release: Release) -> Iterator[Part]:
    """Libraries that a wheel brings without their licence."""
    version = release.distribution("PySide6_Essentials").version
    yield Part("Qt", version, "LGPL-3.0-only", "https://code.qt.io/cgit/qt/")
    if icu := next(release.qt.glob("lib/libicuuc.so.*"), None):
        yield Part("ICU-for-Qt", icu.suffix.lstrip("."), "ICU", "https://icu.unicode.org")
    if any(release.packages.glob("shapely*.libs/*geos*")):
        yield Part("GEOS-for-Shapely", release.distribution("shapely").version, "LGPL-2.1-only", "https://libgeos.org")
    if openssl := next(release.packages.glob("python_gdcm.libs/libssl*.so.1.*"), None):
        yield Part("OpenSSL-for-GDCM", openssl.name.partition(".so.")[2], "OpenSSL", "https://www.openssl.org")


def _encoder(release: Release) -> Part:
    encoder = json.loads((release.starter / "manifest.json").read_bytes())["encoder"]
    source = f"{encoder['hub_name'] or encoder['source']}, converted to ONNX as the starter model's image encoder"
    return Part(encoder["name"], encoder["sha256"][:12], encoder["licence"], source)
