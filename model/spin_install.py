"""Find the pinned Spin, or unpack Debian's package of it into .tools/spin, without root."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "6.5.2"
FOLDER = Path(__file__).resolve().parent.parent / ".tools" / "spin"


class InstallError(Exception):
    """A failure whose message is meant for the user."""


def is_pinned(program: Path) -> bool:
    """Whether this is the model checker, in the pinned version. Other programs have its name."""
    if not program.is_file():
        return False
    result = subprocess.run([program, "-V"], capture_output=True, text=True, check=False)
    return result.stdout.startswith(f"Spin Version {VERSION} ")


def unpack() -> None:
    """The package needs only libc. apt checks it against the distribution's signed index."""
    print(f"Fetching spin {VERSION} into {FOLDER}", file=sys.stderr)
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        download = ["apt-get", "download", "spin"]
        subprocess.run(download, cwd=scratch, capture_output=True, text=True, check=True)
        (package,) = Path(scratch).glob("*.deb")
        extract = ["dpkg-deb", "--extract", str(package), scratch]
        subprocess.run(extract, capture_output=True, text=True, check=True)
        FOLDER.mkdir(exist_ok=True)
        Path(scratch, "usr/bin/spin").replace(FOLDER / "spin")


def find_spin() -> Path:
    """The program's path."""
    unpacked = FOLDER / "spin"
    for program in (unpacked, Path(shutil.which("spin") or unpacked).absolute()):
        if is_pinned(program):
            return program
    advice = f"Run `apt-get update` and try again, or put Spin {VERSION} on the PATH."
    try:
        unpack()
    except subprocess.CalledProcessError as error:
        raise InstallError(f"{error.stderr.strip()}\nCould not fetch Spin. {advice}") from error
    except OSError as error:
        raise InstallError(f"{error}\nCould not fetch Spin. {advice}") from error
    if not is_pinned(unpacked):
        raise InstallError(f"apt has another version of Spin. Put Spin {VERSION} on the PATH.")
    return unpacked
