"""What /proc says of this machine's processes."""

import os
import time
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


def descendants(pid: int) -> list[Process]:
    """A process's children, their children, and so on."""
    everyone, found, parents = running(), [], {pid}
    while children := [process for process in everyone if process.parent in parents]:
        found += children
        parents = {child.pid for child in children}
    return found


def exact_cpu_seconds(pid: int) -> float:
    """The time of all its threads, past and present. /proc has that only in ticks of 10 ms."""
    # The clock that clock_getcpuclockid(3) names, which Python lacks.
    return time.clock_gettime(~pid << 3 | 2)


def private_figures(pid: int, file: str) -> dict[str, int]:
    """The named numbers in a file that the kernel guards as it does the process's memory."""
    path = Path(f"/proc/{pid}/{file}")
    try:
        lines = [line.split() for line in path.read_text().splitlines()]
    except PermissionError:
        raise PermissionError(
            f"only root may read {path}, since keeps make themselves non-dumpable. "
            "Run this part as root"
        ) from None
    return {name[:-1]: int(number) for name, number, *_ in lines if name.endswith(":")}


def proportional_bytes(pid: int) -> int:
    """Its resident memory, with each shared page divided among those that share it: its PSS."""
    return private_figures(pid, "smaps_rollup")["Pss"] * 1024


def resident_bytes(pid: int) -> int:
    """A process's resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
