"""The clients and their checker, which are one program: gateway/tests/history."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

from clusters import BenchError, Server
from harness import wait_until
from machines import GATEWAYS, PATIENCE_SECONDS, Deployment

# Large enough that the bounded caches fill, and log segments turn over, within minutes.
PADDING_BYTES = 1024
# Some clients give up on a call this soon, which leaves its outcome unknown.
HASTE_MS = 500
ENOUGH_WRITES = 20
CHECK_SECONDS = 1200


class Clients:
    """They call through every gateway until `finish`."""

    def __init__(self, program: Path, deployment: Deployment, pause_ms: int):
        self.deployment = deployment
        self.output = deployment.logs / "clients.jsonl"
        log = deployment.logs / "clients.log"
        command = [str(program), f"--pause={pause_ms}ms", f"--padding={PADDING_BYTES}"]
        command.append(f"--haste={HASTE_MS}ms")
        command += [f"--save={deployment.folder / 'history.json'}", *deployment.urls]
        with self.output.open("wb") as output, log.open("wb") as errors:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
        self.server = Server(process, log)

    def last_line(self) -> str:
        """The last whole line that they printed, if any."""
        return self.output.read_text().rpartition("\n")[0].rpartition("\n")[2]

    def acknowledged(self) -> list[int]:
        """The writes so far, for each gateway."""
        self.server.check()
        self.deployment.check()
        line = self.last_line()
        return list(json.loads(line)["acknowledged"]) if line else [0 for _ in GATEWAYS]

    def await_progress(self, gateways: Iterable[int] = GATEWAYS) -> None:
        """Wait until each of these gateways has acknowledged more writes than were under way."""
        # The line that is there may be from before the fault.
        stale = self.output.stat().st_size
        self.acknowledged()
        wait_until(
            "the clients report", lambda: self.output.stat().st_size > stale, PATIENCE_SECONDS
        )
        before = self.acknowledged()
        for gateway in gateways:
            while (count := self.acknowledged()[gateway]) < before[gateway] + ENOUGH_WRITES:
                self.await_write(gateway, count)

    def await_write(self, gateway: int, count: int) -> None:
        """Wait until a gateway has acknowledged more writes than that."""
        wait_until(
            f"gateway {gateway} acknowledges a write",
            lambda: self.acknowledged()[gateway] > count,
            PATIENCE_SECONDS,
        )

    def finish(self) -> None:
        """Have them stop, save their history and check it."""
        self.server.process.communicate(timeout=CHECK_SECONDS)

    def counts(self) -> dict[str, int]:
        """What they did, if all their checks passed."""
        if self.server.process.returncode != 0:
            raise BenchError(f"the history failed its checks:\n{self.server.failure('failed')}")
        return dict(json.loads(self.last_line()))
