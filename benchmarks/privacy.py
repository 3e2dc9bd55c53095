"""Watch a full read with strace, in every process: what it connects to, and where a patient's name is written."""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

NAME = "Zanzibarova"
_WRITE = re.compile(r"\d+ +p?write\w*\((\d+)<([^>]*)>")


def read(folder: Path) -> None:
    """From a damaged file and a good pair, through a suggestion and signing, to the PDF and the SR."""
    from harness import open_window, wait
    from scripted_read import Patients, read_study

    views = Patients(folder / "in").write(NAME)
    (damaged := folder / "in" / f"{NAME}-cut.dcm").write_bytes(views[0].image.read_bytes()[:4000])
    with open_window(folder / "home") as window:
        window.studies.open_paths([damaged])
        wait(window.banner.isVisible)
        read_study(window, views, random.Random(0))
        window.report.reporting.export(folder / "out")
        wait(lambda: list(folder.glob("out/*/report.pdf")))


def place_of(descriptor: str, path: str, folder: Path) -> str:
    own = {"in": "the source files", "home": "the workspace", "out": "the exported report"}
    inside = (place for name, place in own.items() if Path(path).is_relative_to(folder / name))
    return "standard error" if descriptor == "2" else next(inside, path)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        strace = ["strace", "-fqy", "--seccomp-bpf", "-s", "65536", "-o", str(trace := folder / "trace")]
        calls = "trace=%network,write,writev,pwrite64,pwritev,execve"
        subprocess.run([*strace, "-e", calls, sys.executable, __file__, str(folder)], check=True)
        lines = trace.read_text(errors="replace").splitlines()
    # A bind alone opens nothing: urllib3 makes one on loopback as it is imported, to see whether there is IPv6.
    network = [line[:200] for line in lines if re.match(r"\d+ +(listen\(|(connect|send\w+)\(.*AF_INET)", line)]
    binds = re.findall(r'bind\(.*AF_INET.*"(.*)"', "\n".join(lines))
    written = ((_WRITE.match(line), line) for line in lines if NAME in line)
    places = Counter(place_of(call[1], call[2], folder) if call else line[:80] for call, line in written)
    programs = sum(" execve(" in line and "ENOENT" not in line for line in lines)
    print(json.dumps({"programs": programs, "network": network, "binds": binds, "name_written_to": places}, indent=2))
    raise SystemExit(bool(network) or set(places) != {"the source files", "the workspace", "the exported report"})


if __name__ == "__main__":
    read(Path(sys.argv[1])) if sys.argv[1:] else main()
