"""The replicas and gateways, and what their operator and owner do."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import clusters
import network
from clusters import BenchError, Server, output_of
from harness import wait_until
from processes import running

# Five may lose one replica and still serve, and two disks and still recover every write.
REPLICAS = range(5)
DISKS_TO_SPARE = 2
GATEWAYS = range(2)
# The store compacts its history to a quarter of this, so the data stops growing within minutes.
QUOTA = "32MiB"
PATIENCE_SECONDS = 180


class Machine:
    """A node or a gateway, which can be started again and again. Each start has its own log."""

    def __init__(self, name: str, command: list[str], logs: Path):
        self.name, self.command, self.logs = name, command, logs
        self.starts = 0
        self.server: Server | None = None
        self.stack = ExitStack()

    def start(self) -> None:
        """Return once it listens."""
        self.starts += 1
        log = self.logs / f"{self.name}.{self.starts:03}.log"
        self.server = self.stack.enter_context(clusters.serve(self.command, log))
        self.server.wait_for(lambda line: line.startswith(("listening", "ready")))

    @property
    def pid(self) -> int:
        """Its process, which leads the group that its keeps are in."""
        assert self.server, f"{self.name} is down"
        return self.server.process.pid

    def processes(self) -> dict[str, int]:
        """Its own process, and each keep's, by name. Empty while it is down."""
        if not (server := self.server):
            return {}
        found = {self.name: server.process.pid}
        for process in running():
            if process.group == server.process.pid != process.pid:
                found[" ".join([self.name, *process.words[-2:]])] = process.pid
        return found

    def check(self) -> None:
        """Fail if it has ended by itself."""
        if self.server:
            self.server.check()


def kill(*machines: Machine) -> None:
    """kill -9 them all at once, and return when they and their keeps are gone."""
    groups = [machine.pid for machine in machines]
    for group in groups:
        os.kill(group, signal.SIGKILL)
    for machine, group in zip(machines, groups, strict=True):
        machine.server = None
        machine.stack.close()
        # As the first process of its namespace, this one inherits the keeps.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-group, 0)


class Deployment:
    """A cluster with one owner, and its gateways."""

    def __init__(self, program: Path, folder: Path):
        self.program, self.folder = str(program), folder
        self.logs = folder / "logs"
        self.logs.mkdir()
        self.replicas = []
        for replica in REPLICAS:
            node = [f"--dir={self.disk(replica)}", f"--listen={network.endpoint(replica)}"]
            command = [*network.inside(replica), self.program, "node", *node]
            self.replicas.append(Machine(f"replica-{replica}", command, self.logs))
        addresses = [f"127.0.0.1:{2379 + gateway}" for gateway in GATEWAYS]
        self.urls = [f"http://{address}" for address in addresses]
        self.gateways = [
            Machine(f"gateway-{gateway}", self.command("gateway", f"--listen={address}"), self.logs)
            for gateway, address in enumerate(addresses)
        ]
        self.machines = [*self.replicas, *self.gateways]

    def disk(self, replica: int) -> Path:
        """A replica's directory. Its name gives it its turn among the languages."""
        return self.folder / f"replica-{replica}"

    def command(self, *arguments: str) -> list[str]:
        """A client's command line."""
        return [self.program, *arguments, f"--cluster={self.folder / 'client'}"]

    def as_owner(self, *arguments: str) -> None:
        """Run an owner's command, which must succeed. It waits for as long as it sees progress."""
        options = [f"--owner={self.folder / 'owner'}", f"--timeout={PATIENCE_SECONDS}"]
        with (self.logs / "owner.log").open("a") as log:
            print("$ splitbft", *arguments, file=log, flush=True)
            done = subprocess.run([self.program, *arguments, *options], stdout=log, stderr=log)
        if done.returncode != 0:
            raise BenchError(f"`{' '.join(arguments)}` exited {done.returncode}: see {log.name}")

    def found(self) -> None:
        """Start everything for the first time."""
        network.build(REPLICAS)
        for replica in self.replicas:
            replica.start()
        key = output_of([self.program, "owner", "new", str(self.folder / "owner")]).strip()
        lines = ["version = 1", "threshold = 1", "accept_unprotected = true", f"quota = '{QUOTA}'"]
        lines += ["[[owner]]", "name = 'owner'", f"key = '{key}'"]
        for number in REPLICAS:
            lines += ["[[replica]]", f"address = '{network.endpoint(number)}'"]
        settings = self.folder / "cluster.toml"
        settings.write_text("\n".join(lines))
        self.as_owner("init", str(settings))
        for gateway in self.gateways:
            gateway.start()

    def check(self) -> None:
        """Fail if anything has ended by itself."""
        for machine in self.machines:
            machine.check()

    def status(self) -> list[Any]:
        """What each replica says of itself. The last answer is kept as evidence."""
        self.check()
        # It exits 3 while no quorum is up, and prints all the same.
        done = subprocess.run(self.command("status", "--json"), capture_output=True, text=True)
        (self.logs / "status.json").write_text(done.stdout)
        if done.returncode not in (0, 3):
            raise BenchError(f"`status` exited {done.returncode}: {done.stderr}")
        return list(json.loads(done.stdout)["replicas"])

    def primary(self) -> int:
        """The replica that leads the highest view."""

        def leaders() -> list[int]:
            up = [replica for replica in self.status() if replica["up"]]
            view = max((replica["view"] for replica in up), default=None)
            return [it["id"] for it in up if it["primary"] and it["view"] == view]

        return wait_until("there is a primary", leaders, PATIENCE_SECONDS)[0]

    def admit(self, replica: int) -> None:
        """Seat a replica's fresh keeps."""
        wait_until(
            f"replica {replica} waits for admission",
            lambda: self.status()[replica]["waiting"],
            PATIENCE_SECONDS,
        )
        self.as_owner("admit", str(replica))

    def await_whole(self) -> None:
        """Wait until every replica is ready, and has run all that any had when this began."""
        goal = max(replica["executed"] or 0 for replica in self.status())
        wait_until(
            "every replica is ready and level",
            lambda: all(it["ready"] and it["executed"] >= goal for it in self.status()),
            PATIENCE_SECONDS,
        )
