"""Peak memory of `engine.train` on a tenth of a label table, and on all of it. Linux and macOS."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.data.sources import read_dataset
from engine.data.table import write_table


def peak_memory(table: Path, out: Path) -> int:
    """With no text side, since whether the captions are cached yet would decide the peak."""
    settings = "--preset", "quick", "--set", "alignment=none"
    command = [sys.executable, "-m", "engine.train", "--data", str(table), "--out", str(out), *settings]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("training failed")
    return usage.ru_maxrss // (1000 if sys.platform == "linux" else 10**6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    samples = read_dataset(parser.parse_args().data).samples
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (len(samples) // 10, len(samples)):
            write_table(table := Path(scratch, f"{count}.csv"), samples[:count])
            peaks.append(peak_memory(table, Path(scratch, str(count))))
            print(f"{count} nodules: {peaks[-1]} MB")
    print(f"Ratio: {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
