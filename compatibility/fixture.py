"""A release's folder of fixtures, and a working copy on which a binary runs its transcripts."""

import hashlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import clusters
import transcript

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / ".tools"
RELEASE = re.compile(r"\d+\.\d+\.\d+")
SUMS = "SHA256SUMS"
FIELDS = "fields.json"

# The owner signed the replicas' addresses, so a copy cannot move. These are below the ports that
# Linux hands out, and apart from those of `make dev`.
PORTS = range(17400, 17400 + clusters.REPLICAS)
TURN_SECONDS = 600


def releases() -> list[Path]:
    """Their folders, oldest first."""
    folders = [path for path in HERE.iterdir() if RELEASE.fullmatch(path.name)]
    return sorted(folders, key=lambda folder: [int(part) for part in folder.name.split(".")])


def version_of(program: Path) -> str:
    """As `--version` prints it."""
    return clusters.output_of([str(program), "--version"]).split()[1]


def files_in(folder: Path) -> list[Path]:
    """At any depth, and relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def checksums(release: Path) -> str:
    """Of all its files but the list itself, as `sha256sum` prints them."""
    names = [name for name in files_in(release) if name != Path(SUMS)]
    digests = {name: hashlib.sha256((release / name).read_bytes()).hexdigest() for name in names}
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items())


def copy(names: Iterable[Path], source: Path, target: Path) -> None:
    """git keeps no modes, so each copy gets that of a key."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)
        (target / name).chmod(0o600)


@contextmanager
def ports() -> Iterator[None]:
    """Wait for any other run on this machine, and make sure that nothing else has the ports."""
    deadline = time.monotonic() + TURN_SECONDS
    with socket.socket(socket.AF_UNIX) as turn:
        while True:
            try:
                # Such a name is shared as far as the ports are, and ends with its process.
                turn.bind("\0splitbft-compatibility")
                break
            except OSError as error:
                if time.monotonic() > deadline:
                    raise OSError("another run has the fixtures' ports; stop it") from error
                time.sleep(0.2)
        for port in PORTS:
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except OSError as error:
                raise OSError(f"the fixtures need port {port}; stop what listens there") from error
        yield


class Copy:
    """A release's files in a scratch folder, and the binary that is to open them."""

    def __init__(self, release: Path, program: Path, scratch: Path) -> None:
        self.release, self.program, self.scratch = release, program, scratch
        self.folder = scratch / "files"
        self.folder.mkdir()
        copy(files_in(release / "files"), release / "files", self.folder)
        known = release / FIELDS
        self.fields: dict[str, transcript.Fields] = (
            json.loads(known.read_text()) if known.exists() else {}
        )

        (scratch / "splitbft").symlink_to(program)
        self.environment = {
            "PATH": f"{scratch}{os.pathsep}{os.environ['PATH']}",
            "SPLITBFT_CLUSTER": "cluster",
            "CHECKOUT": str(HERE.parent),
            "STEPS": str(release / "steps"),
            "PROBE": str(scratch / "probe.wasm"),
        }

    def assemble(self) -> None:
        """Make the module that transcripts know as $PROBE."""
        assembler = TOOLS / "assemblyscript/node_modules/binaryen/bin/wasm-as"
        command = [TOOLS / "node/bin/node", assembler, self.release / "steps/probe.wat"]
        clusters.output_of([*map(str, command), "--output", self.environment["PROBE"]], 120)

    def steps(self, name: str) -> list[transcript.Step]:
        """Those of one of the release's transcripts."""
        return transcript.read(self.release / "steps" / f"{name}.txt")

    def run(self, steps: Iterable[transcript.Step]) -> None:
        """Check each step, and note the fields of those that have none on record."""
        for step in steps:
            recorded = self.fields.get(step.place, {})
            if fields := step.run(self.folder, self.environment, recorded):
                self.fields.setdefault(step.place, fields)

    @contextmanager
    def serve(self, command: str, *options: str) -> Iterator[str]:
        """Run `dev` or `gateway`. Yields the JSON that it printed once it was ready."""
        line = [str(self.program), command, "--json", *options]
        with clusters.serve(line, self.scratch / f"{command}.log") as server:
            server.wait_for(is_ready := lambda line: line.startswith("{") and '"ready"' in line)
            yield next(filter(is_ready, server.lines()))

    @contextmanager
    def dev(self, directory: str, *options: str) -> Iterator[None]:
        """Run the cluster in `directory`, for the commands that name no other."""
        self.environment["SPLITBFT_CLUSTER"] = directory
        where = [f"--dir={self.folder / directory}", "--gateway-port=0"]
        with self.serve("dev", *where, *options) as ready:
            self.environment["READY"] = ready
            self.run(self.steps("settle"))
            yield
            self.run(self.steps("settle"))

    def open_offline(self) -> None:
        """Read all that needs no cluster."""
        self.run(self.steps("offline"))

    def resume(self) -> None:
        """Resume the cluster, read it back, use it, and audit its disks."""
        users = [f"--cluster={self.folder}/gateway", f"--users={self.folder}/users.toml"]
        self.assemble()
        with self.dev("cluster"):
            self.run(self.steps("read") + self.steps("write") + self.steps("module"))
            with self.serve("gateway", "--listen=127.0.0.1:0", "--sites=localhost", *users) as it:
                self.environment["GATEWAY"] = json.loads(it)["gateway"]
                self.run(self.steps("gateway"))
        self.run(self.steps("audit"))

    def restore(self) -> None:
        """Restore the backup, and read it back."""
        self.run(self.steps("restore"))
        with self.dev("restored"):
            self.run(self.steps("read"))


@contextmanager
def working_copy(release: Path, program: Path) -> Iterator[Copy]:
    """One that is removed afterwards. Hold `ports` while it is in use."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Copy(release, program.resolve(), Path(scratch))
