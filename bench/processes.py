"""What /proc says of this machine's processes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# The processes of one replica.
KINDS = ("node", "preparation", "confirmation", "execution")


class Process(NamedTuple):
    """One that was running a moment ago."""

    pid: int
    parent: int
    group: int
    cpu_seconds: float
    # A keep's end with its compartment and its language.
    words: list[str]


def running() -> list[Process]:
    """All that this user can see."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        # They come and go.
        with suppress(OSError):
            stat = (folder / "stat").read_text(errors="replace").rpartition(") ")[2].split()
            words = (folder / "cmdline").read_text(errors="replace").rstrip("\0").split("\0")
            seconds = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
            found.append(Process(int(folder.name), int(stat[1]), int(stat[2]), seconds, words))
    return found


def resident_bytes(pid: int) -> int:
    """A process's resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
