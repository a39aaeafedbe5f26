"""Sampling each process's memory and file descriptors, and judging whether they are flat."""

import csv
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from threading import Event
from typing import NamedTuple

from clusters import BenchError
from endurance import MOST_MEMORY_GROWTH
from machines import Machine
from processes import resident_bytes

SAMPLE_SECONDS = 2
# The stretches to compare, as shares of the run. Before the first, the bounded caches fill.
EARLY = (2 / 5, 3 / 5)
LATE = (4 / 5, 1)
MOST_EXTRA_DESCRIPTORS = 2


class Sample(NamedTuple):
    """One process at one time."""

    seconds: float
    name: str
    pid: int
    memory: int
    descriptors: int


class Trend(NamedTuple):
    """One process's medians, early and late."""

    name: str
    early_memory: float
    late_memory: float
    early_descriptors: float
    late_descriptors: float

    def is_memory_flat(self) -> bool:
        """Whether its resident memory has grown by no more than is allowed."""
        return self.late_memory <= self.early_memory * MOST_MEMORY_GROWTH

    def are_descriptors_flat(self) -> bool:
        """The same for its open files and sockets."""
        return self.late_descriptors <= self.early_descriptors + MOST_EXTRA_DESCRIPTORS


def measure(machine: Machine, seconds: float) -> Iterator[Sample]:
    """A sample of each of a machine's processes."""
    for name, pid in machine.processes().items():
        # It may be killed meanwhile.
        with suppress(OSError):
            descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
            yield Sample(round(seconds, 1), name, pid, resident_bytes(pid), descriptors)


@contextmanager
def sampling(
    machines: Sequence[Machine], clock: Callable[[], float], path: Path
) -> Iterator[list[Sample]]:
    """Fill a list with samples, and a CSV file too."""
    samples: list[Sample] = []
    stop = Event()

    def repeat() -> None:
        with path.open("w", buffering=1, newline="") as file:
            table = csv.writer(file)
            table.writerow(Sample._fields)
            while not stop.wait(SAMPLE_SECONDS):
                taken = [sample for machine in machines for sample in measure(machine, clock())]
                samples.extend(taken)
                table.writerows(taken)

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(repeat)
        try:
            yield samples
        finally:
            stop.set()
        sampler.result()


def trend(samples: Sequence[Sample], name: str, seconds: float) -> Trend:
    """Compare the stretches for a process, which must have lived through both."""
    early, late = (
        [it for it in samples if it.name == name and first <= it.seconds / seconds <= last]
        for first, last in (EARLY, LATE)
    )
    if not early or not late or len({sample.pid for sample in early + late}) != 1:
        raise BenchError(f"{name} did not live through both stretches, so its usage shows nothing")
    return Trend(
        name,
        *(median(sample.memory for sample in stretch) for stretch in (early, late)),
        *(median(sample.descriptors for sample in stretch) for stretch in (early, late)),
    )
