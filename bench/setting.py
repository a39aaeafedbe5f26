"""What each part of the comparison is given: the options, and fresh clusters on demand."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import clusters
from harness import TARGET

ETCD_PROGRAMS = TARGET / "bench"


class Setting(NamedTuple):
    """The binary, the folder to run in, and how long to measure."""

    program: Path
    directory: Path
    rounds: int
    seconds: float

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty one, which is removed afterwards."""
        with tempfile.TemporaryDirectory(dir=self.directory) as name:
            yield Path(name)

    @contextmanager
    def dev(self, *options: str) -> Iterator[clusters.Dev]:
        """A new cluster of ours."""
        with self.folder() as folder, clusters.dev(self.program, folder, *options) as running:
            yield running

    @contextmanager
    def etcd(self) -> Iterator[clusters.Etcd]:
        """A new cluster of etcd's."""
        with self.folder() as folder, clusters.etcd(ETCD_PROGRAMS, folder) as running:
            yield running
