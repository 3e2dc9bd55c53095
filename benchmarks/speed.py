"""Every speed figure, each beside its baseline in the same run. Name some parts to run only those."""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = ("networks", "model_cost", "gpu", "reading", "launch", "study", "annotating", "fine_tuning", "growth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, help="real images, for the fast path's agreement with fp32")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    for part in options.parts or PARTS:
        print(f"\n## {part}\n", flush=True)
        given = [f"--data={options.data}"] if options.data and part in ("networks", "gpu") else []
        subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py"), *given], check=True)


if __name__ == "__main__":
    main()
