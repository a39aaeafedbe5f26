"""Starting, loading and stopping the clusters that the benchmarks measure."""

import http.client
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

KEYS = 10_000
VALUE_BYTES = 10
ETCD_MEMBERS = 3
REPLICAS = 4
START_SECONDS = 60
STOP_SECONDS = 10
LEVEL_SECONDS = 120
# Fine enough to time a start by.
READY_POLL_SECONDS = 0.005
# etcd never compacts by itself, so values of 1 KB could reach its default of 2 GiB.
ETCD_QUOTA_BYTES = 8 << 30


class BenchError(Exception):
    """Something that voids a benchmark."""


class Load(NamedTuple):
    """What to ask for, and how hard. Only etcd's client has a number of connections to choose."""

    in_flight: int
    connections: int | None = None
    reads: bool = False
    keys: int = KEYS
    value_bytes: int = VALUE_BYTES
    # Operations a second in an open loop. Without it, the loop is closed.
    rate: int | None = None

    def flags(self) -> list[str]:
        """As both load clients take them."""
        flags = [f"--in-flight={self.in_flight}", f"--keys={self.keys}"]
        flags.append(f"--value-size={self.value_bytes}")
        if self.connections:
            flags.append(f"--connections={self.connections}")
        if self.reads:
            flags.append("--workload=get")
        if self.rate:
            flags.append(f"--rate={self.rate}")
        return flags

    def __str__(self) -> str:
        if self.rate:
            return f"{self.rate:,} offered"
        several = f" on {self.connections} connections" if (self.connections or 1) > 1 else ""
        return f"{self.in_flight:,} in flight{several}"


class Sample(NamedTuple):
    """One run's figures, named as both load clients report them."""

    ops_per_second: float
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, report: dict[str, Any]) -> "Sample":
        """Those of a whole report."""
        return cls(*(report[field] for field in cls._fields))


class Server(NamedTuple):
    """A process that should be running, and where its output goes."""

    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Fail if it has ended."""
        if self.process.poll() is not None:
            raise self.failure(f"ended with status {self.process.returncode}")

    def wait_for(self, is_ready: Callable[[str], bool], seconds: float = START_SECONDS) -> None:
        """Wait for a line of its output."""
        deadline = time.monotonic() + seconds
        while not any(map(is_ready, self.lines())):
            self.check()
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready within {seconds} s")
            time.sleep(READY_POLL_SECONDS)

    def lines(self) -> list[str]:
        """Its output so far."""
        return self.log.read_text(errors="replace").splitlines()

    def failure(self, what: str) -> BenchError:
        """An error that quotes the log, which is about to be removed."""
        return BenchError(
            "\n".join([f"{self.log.stem} {what}. It last said:", *self.lines()[-10:]])
        )


class Cluster(NamedTuple):
    """A running cluster, and the command that loads it."""

    name: str
    client: list[str]
    check: Callable[[], None]
    # A quorum can outrun a slower replica. This waits for that one, and returns the seconds.
    await_level: Callable[[], float] = lambda: 0.0

    def run(self, flags: Sequence[str], seconds: float) -> dict[str, Any]:
        """The client's report of one run. Any error, or a lost member, voids it."""
        command = [*self.client, *flags, f"--seconds={seconds}"]
        report: dict[str, Any] = json.loads(output_of(command, timeout=seconds + 120))
        report["ops_per_second"] *= seconds / (seconds + self.await_level())
        self.check()
        return report

    def measure(self, load: Load, seconds: float) -> Sample:
        """Run one load."""
        return Sample.of(self.run(load.flags(), seconds))


def output_of(command: Sequence[str], timeout: float = 30) -> str:
    """Run a command that must succeed."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    if result.returncode != 0:
        raise BenchError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextmanager
def serve(command: Sequence[str], log: Path) -> Iterator[Server]:
    """Run a server in a process group of its own, so that its children end with it."""
    # etcd would take settings from these, and it is to run with its defaults.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("ETCD_")
    }
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            # Not a session of its own: Linux shares the cores between sessions first, which would
            # favour the cluster that has more of them.
            preexec_fn=os.setpgrp,
        )
    try:
        yield Server(process, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_addresses(count: int) -> list[str]:
    """Distinct loopback addresses that were free a moment ago."""
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in sockets]


def metrics(address: str) -> dict[str, float]:
    """What a node or an etcd member tells Prometheus, by name with labels."""
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def etcd_load(programs: Path, endpoints: Sequence[str]) -> list[str]:
    """The command that loads etcd, or a gateway."""
    return [str(programs / "etcd-load"), f"--endpoints={','.join(endpoints)}"]


class Place(NamedTuple):
    """Where an etcd member listens, and what to put before its command to run it there."""

    client: str
    peer: str
    prefix: Sequence[str] = ()


class Etcd(NamedTuple):
    """Running etcd members, by the address that clients use."""

    programs: Path
    members: dict[str, Server]

    def check(self) -> None:
        """Fail if a member has ended."""
        for server in self.members.values():
            server.check()

    def leader(self) -> str:
        """Its address."""
        for address in self.members:
            if metrics(address)["etcd_server_is_leader"]:
                return address
        raise BenchError("no member of etcd is the leader")

    def cluster(self) -> Cluster:
        """It, loaded by its own client."""
        return Cluster("etcd", etcd_load(self.programs, list(self.members)), self.check)


@contextmanager
def etcd(programs: Path, directory: Path, places: Sequence[Place] = ()) -> Iterator[Etcd]:
    """Three members, on loopback by default. Each syncs its log before it acknowledges."""
    if not places:
        addresses = free_addresses(2 * ETCD_MEMBERS)
        places = list(map(Place, addresses[:ETCD_MEMBERS], addresses[ETCD_MEMBERS:]))
    named = {f"etcd-{index}": place for index, place in enumerate(places)}
    everyone = ",".join(f"{name}=http://{place.peer}" for name, place in named.items())
    with ExitStack() as stack:
        members = {}
        for name, (client, peer, prefix) in named.items():
            command = [
                *prefix,
                str(programs / "etcd"),
                f"--name={name}",
                f"--data-dir={directory / name}",
                f"--listen-client-urls=http://{client}",
                f"--advertise-client-urls=http://{client}",
                f"--listen-peer-urls=http://{peer}",
                f"--initial-advertise-peer-urls=http://{peer}",
                f"--initial-cluster={everyone}",
                f"--quota-backend-bytes={ETCD_QUOTA_BYTES}",
                # By default etcd logs every request that takes over 100 ms. At saturation that is
                # most of them, and the logging would be held against it.
                "--warning-apply-duration=1m",
                "--warning-unary-request-duration=1m",
            ]
            members[client] = stack.enter_context(serve(command, directory / f"{name}.log"))
            # Asked to stop, a leader spends seconds on handing over to members that are gone.
            stack.callback(members[client].process.kill)
        for server in members.values():
            server.wait_for(lambda line: "ready to serve client requests" in line)
        yield Etcd(programs, members)


class Dev(NamedTuple):
    """A running `splitbft dev`."""

    program: Path
    directory: Path
    server: Server

    def command(self, *arguments: str) -> list[str]:
        """A client's command line."""
        return [str(self.program), *arguments, "--json", f"--cluster={self.directory}"]

    def ask(self, *arguments: str, timeout: float = 30) -> Any:
        """Run a client command that must succeed, and parse what it prints."""
        return json.loads(output_of(self.command(*arguments), timeout))

    def check(self) -> None:
        """Fail if a replica is down: `dev` outlives one, and three would be faster than four."""
        if not all(replica["up"] for replica in self.ask("status")["replicas"]):
            raise self.server.failure("lost a replica")

    def cluster(self, name: str = "splitbft") -> Cluster:
        """It, loaded by our own client."""
        return Cluster(name, self.command("bench"), self.check, self.await_level)

    def gateway(self, programs: Path) -> Cluster:
        """It, loaded through its gateway by etcd's client."""
        load = etcd_load(programs, [self.ask("status")["gateway"]])
        return Cluster("gateway", load, self.check, self.await_level)

    def revision(self) -> int:
        """The store's revision, to which each put adds one."""
        return int(self.ask("get", "none/", "--prefix", "--count-only")["revision"])

    def stop_a_backup(self, how: signal.Signals) -> tuple[int, Path]:
        """End a replica that is not the primary. Returns its id and its directory."""
        leaver = next(it for it in self.ask("status")["replicas"] if not it["primary"])
        os.kill(leaver["pid"], how)
        self.server.wait_for(lambda line: f"replica {leaver['id']} ended" in line)
        return leaver["id"], self.directory / f"replica-{leaver['id']}"

    def await_level(self) -> float:
        """Wait until the slowest replica has run all that the fastest has. Returns the seconds."""
        start = time.monotonic()
        heights = [replica["executed"] or 0 for replica in self.ask("status")["replicas"]]
        goal = max(heights)
        waited = 0.0
        while min(heights) < goal:
            if (waited := time.monotonic() - start) > LEVEL_SECONDS:
                raise self.server.failure("has a replica that does not catch up")
            time.sleep(0.1)
            heights = [replica["executed"] or 0 for replica in self.ask("status")["replicas"]]
        return waited and time.monotonic() - start


@contextmanager
def dev(program: Path, directory: Path, *options: str) -> Iterator[Dev]:
    """Run `splitbft dev` on free ports."""
    cluster = directory / "splitbft"
    command = [str(program), "dev", "--port=0", f"--dir={cluster}"]
    with serve([*command, *options], directory / "splitbft.log") as server:
        server.wait_for(lambda line: line.startswith("ready"))
        yield Dev(program, cluster, server)


def found(program: Path, folder: Path, addresses: Sequence[str], settings: str = "") -> Path:
    """Found a cluster on waiting nodes, with more TOML if given. Returns its client directory."""
    owner, file = folder / "owner", folder / "cluster.toml"
    key = output_of([str(program), "owner", "new", str(owner)]).strip()
    lines = ["version = 1", "threshold = 1", "accept_unprotected = true", settings]
    lines.append(f'[[owner]]\nname = "owner"\nkey = "{key}"')
    lines += [f'[[replica]]\naddress = "{address}"' for address in addresses]
    file.write_text("\n".join(lines))
    output_of([str(program), "init", str(file), f"--owner={owner}"], START_SECONDS)
    return folder / "client"


@contextmanager
def splitbft(program: Path, directory: Path, *options: str) -> Iterator[Cluster]:
    """The cluster that `splitbft dev` runs."""
    with dev(program, directory, *options) as running:
        yield running.cluster()
