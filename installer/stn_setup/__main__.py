"""Install, upgrade or remove STN Viewer, for you alone. Your workspace is never touched."""

import argparse
import lzma
import shutil
import sys
import tarfile
from pathlib import Path

from stn_setup import releases, system
from stn_setup.own_files import SetupError

_HERE = Path(__file__).resolve().parents[2]


def _install(prefix: Path) -> None:
    print((_HERE / "NOTICE.txt").read_text(encoding="utf-8"), "Installing...", sep="\n", file=sys.stderr, flush=True)
    release = releases.install(_HERE, prefix.expanduser().resolve())
    print(f"Installed in {release}")
    print(f"Open STN Viewer from the menu, or run: {system.command_path('stn-viewer')} --demo")


def main() -> None:
    parser = argparse.ArgumentParser(prog="stn-setup", description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("install").add_argument(
        "--prefix", type=Path, default=system.default_prefix(), metavar="DIR", help="default: %(default)s"
    )
    jobs.add_parser("uninstall")
    options = parser.parse_args()
    try:
        if options.job == "install":
            _install(options.prefix)
        else:
            releases.uninstall(_HERE)
            print("STN Viewer is removed. Your workspace is as it was.")
    except shutil.Error as error:  # it lists every file
        sys.exit(f"error: {error.args[0][0][-1]}")
    except (tarfile.TarError, lzma.LZMAError, EOFError):
        sys.exit("error: the package is damaged or incomplete; copy it again")
    except (SetupError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
