"""What the benchmarks share: options, a folder to run in, waiting, and the look of a report."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from clusters import BenchError

T = TypeVar("T")

TARGET = Path(__file__).resolve().parent.parent / "target"
MIB = 1 << 20
POLL_SECONDS = 0.5


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add --dir and --splitbft, and read the command line."""
    parser.add_argument(
        "--dir", type=Path, default=TARGET / "bench", help="a folder on the disk to measure"
    )
    parser.add_argument(
        "--splitbft", type=Path, default=TARGET / "release" / "splitbft", help="the binary"
    )
    options = parser.parse_args()
    if options.dir == parser.get_default("dir"):
        options.dir.mkdir(parents=True, exist_ok=True)
    if not options.dir.is_dir():
        parser.error(f"--dir must be a folder that exists, and {options.dir} is not")
    options.splitbft = options.splitbft.resolve()
    return options


@contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """A folder that is removed afterwards. An error inside ends the program with a message."""
    # These unwind as Ctrl-C does, which stops the servers and removes their data.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        # Not the system's temporary folder: that is often in memory, where a sync is free.
        with tempfile.TemporaryDirectory(prefix="run-", dir=parent) as directory:
            yield Path(directory)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def note(line: str) -> None:
    """Show progress."""
    print(line, file=sys.stderr)


def wait_until(what: str, check: Callable[[], T | None], seconds: float) -> T:
    """Poll until `check` gives a value."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise BenchError(f"gave up after {seconds} s of waiting until {what}")
        time.sleep(POLL_SECONDS)
    return found


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """A table, after a blank line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("   ".join(map(str.ljust, row, widths)).rstrip())


def verdict(is_met: bool) -> str:
    """A word for a target."""
    return "met" if is_met else "MISSED"
