"""Starting, loading and stopping the clusters that the benchmarks measure, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

KEYS = 10_000
VALUE_BYTES = 10
ETCD_MEMBERS = 3
REPLICAS = 4
START_SECONDS = 60
STOP_SECONDS = 10
LEVEL_SECONDS = 120


class BenchError(Exception):
    """Something that voids a benchmark."""


class Load(NamedTuple):
    """How hard to push. Only etcd's client has a number of connections to choose."""

    in_flight: int
    connections: int | None = None

    def __str__(self) -> str:
        connections = f", connections: {self.connections}" if self.connections else ""
        return f"in flight: {self.in_flight}{connections}"


class Sample(NamedTuple):
    """One run's figures, named as both load clients report them."""

    ops_per_second: float
    p50_ms: float
    p99_ms: float


class Server(NamedTuple):
    """A process that should be running, and where its output goes."""

    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Fail if it has ended."""
        if self.process.poll() is not None:
            raise self.failure(f"ended with status {self.process.returncode}")

    def wait_for(self, is_ready: Callable[[str], bool]) -> None:
        """Wait for a line of its output."""
        deadline = time.monotonic() + START_SECONDS
        while not any(map(is_ready, self.lines())):
            self.check()
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready within {START_SECONDS} s")
            time.sleep(0.1)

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

    def measure(self, load: Load, seconds: float) -> Sample:
        """Run one closed loop of puts. Any error, or a lost member, voids it."""
        command = [*self.client, f"--in-flight={load.in_flight}", f"--seconds={seconds}"]
        command += [f"--keys={KEYS}", f"--value-size={VALUE_BYTES}"]
        if load.connections:
            command.append(f"--connections={load.connections}")
        report = json.loads(output_of(command, timeout=seconds + 60))
        lag = self.await_level()
        self.check()
        sample = Sample(*(report[field] for field in Sample._fields))
        return sample._replace(ops_per_second=sample.ops_per_second * seconds / (seconds + lag))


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


@contextmanager
def etcd(programs: Path, directory: Path) -> Iterator[Cluster]:
    """Three members with default settings, so each syncs its log before it acknowledges."""
    addresses = free_addresses(2 * ETCD_MEMBERS)
    clients, peers = addresses[:ETCD_MEMBERS], addresses[ETCD_MEMBERS:]
    names = [f"etcd-{index}" for index in range(ETCD_MEMBERS)]
    members = ",".join(f"{name}=http://{peer}" for name, peer in zip(names, peers, strict=True))
    with ExitStack() as stack:
        servers = []
        for name, client, peer in zip(names, clients, peers, strict=True):
            command = [
                str(programs / "etcd"),
                f"--name={name}",
                f"--data-dir={directory / name}",
                f"--listen-client-urls=http://{client}",
                f"--advertise-client-urls=http://{client}",
                f"--listen-peer-urls=http://{peer}",
                f"--initial-advertise-peer-urls=http://{peer}",
                f"--initial-cluster={members}",
                # By default etcd logs every request that takes over 100 ms. At saturation that is
                # most of them, and the logging would be held against it.
                "--warning-apply-duration=1m",
                "--warning-unary-request-duration=1m",
            ]
            servers.append(stack.enter_context(serve(command, directory / f"{name}.log")))
        for server in servers:
            server.wait_for(lambda line: "ready to serve client requests" in line)

        def check() -> None:
            for server in servers:
                server.check()

        version = output_of([str(programs / "etcd"), "--version"]).splitlines()[0].split()[-1]
        load = [str(programs / "etcd-load"), f"--endpoints={','.join(clients)}"]
        yield Cluster(f"etcd {version}", load, check)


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
        if sum(replica["up"] for replica in self.ask("status")["replicas"]) != REPLICAS:
            raise self.server.failure("lost a replica")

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


@contextmanager
def splitbft(program: Path, directory: Path, *options: str) -> Iterator[Cluster]:
    """The cluster that `splitbft dev` runs."""
    with dev(program, directory, *options) as cluster:
        load = cluster.command("bench", "--workload=put")
        yield Cluster("splitbft", load, cluster.check, cluster.await_level)
