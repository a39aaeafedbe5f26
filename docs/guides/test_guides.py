"""Follows the README and each guide as a reader would, in one bash.

Each `sh` block is run, and must succeed. A `text` block right after it shows some of the lines that
it prints, in order, with `…` for whatever varies. The next block waits until those have appeared,
which is also how a reader waits for a command that runs in the background.

A block after `<!-- not run: REASON -->` is left out.
"""

import os
import random
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
GUIDES = ROOT / "docs/guides"
# What the pages use of a checkout.
CHECKOUT = [".tools", "compartments", "tools"]
FIRST_PORT, PORTS = 7400, 20
PORT = re.compile(r"\b74[01]\d\b")
PATIENCE_SECONDS = 180
POLL_SECONDS = 0.05

BLOCK = re.compile(
    r"^(?P<mark><!-- not run: .+ -->\n)?```sh\n(?P<commands>(?:.*\n)*?)```\n"
    r"(?:\n*```text\n(?P<shown>(?:.*\n)*?)```\n)?",
    re.MULTILINE,
)


class Block(NamedTuple):
    line: int
    commands: str
    shown: str = ""
    runs: bool = True


ON_THE_PATH = Block(0, 'PATH="$PWD/target/release:$PATH"')
# What `make dev` does once it has built.
MAKE_DEV = Block(0, f"target/release/splitbft dev --port {FIRST_PORT} &", "ready…")


def blocks(page: str) -> list[Block]:
    return [
        Block(
            line=page.count("\n", 0, found.start("commands")) + 1,
            commands=found["commands"],
            shown=found["shown"] or "",
            runs=not found["mark"],
        )
        for found in BLOCK.finditer(page)
    ]


def first_missing(shown: str, output: str) -> str | None:
    """The first of these lines that the output lacks. Columns may have any width."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        if not any(re.fullmatch(pattern, candidate) for candidate in printed):
            return line
    return None


@contextmanager
def free_ports() -> Iterator[int]:
    """The first of a run of free ports, below those that Linux hands out for port 0."""
    for first in random.sample(range(20_000, 32_000, PORTS + 1), 100):
        with ExitStack() as claim:
            try:
                # The port after the run stays bound, so that another such test goes elsewhere.
                claim.enter_context(socket.create_server(("127.0.0.1", first + PORTS)))
                for port in range(first, first + PORTS):
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield first
            return
    raise AssertionError(f"found no {PORTS} free ports in a row")


def running() -> dict[int, int]:
    """The session of each process that has not ended."""
    sessions = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session, *_ = stat.read_bytes().rpartition(b")")[2].split()
            if state != b"Z":
                sessions[int(stat.parent.name)] = int(session)
    return sessions


def end_session(leader: int) -> None:
    """Kill all that a terminal started, whatever their process groups, and see them go."""
    while left := [pid for pid, session in running().items() if session == leader]:
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(POLL_SECONDS)


class Terminal(NamedTuple):
    """One bash, which ends at the first command that fails."""

    bash: subprocess.Popen[bytes]
    folder: Path

    def output(self, start: int = 0) -> bytes:
        return (self.folder / "output").read_bytes()[start:]

    def type(self, line: str) -> None:
        assert self.bash.stdin
        self.bash.stdin.write(f"{line}\n".encode())

    def run(self, line: int, commands: str, shown: str) -> None:
        script, done = self.folder / f"block-{line}", self.folder / f"done-{line}"
        # The padding makes bash's line numbers those of the page.
        script.write_text("\n" * (line - 1) + commands)
        start = len(self.output())

        def printed() -> str:
            return self.output(start).decode(errors="replace")

        def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            while not condition():
                if self.bash.poll() is not None or time.monotonic() > deadline:
                    return False
                time.sleep(POLL_SECONDS)
            return True

        self.type(f". {shlex.quote(str(script))} </dev/null; : >{shlex.quote(str(done))}")
        if not wait_for(done.exists, PATIENCE_SECONDS):
            raise AssertionError(f"The block at line {line} did not finish:\n{printed()}")
        patience = PATIENCE_SECONDS if "&\n" in f"{commands}\n" else 0
        if not wait_for(lambda: first_missing(shown, printed()) is None, patience):
            missing = first_missing(shown, printed())
            raise AssertionError(
                f"The block at line {line} did not print `{missing}`:\n{printed()}"
            )


@contextmanager
def terminal() -> Iterator[Terminal]:
    """A terminal at the root of a scratch checkout, in which `splitbft` has been built."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkout = folder / "checkout"
        (checkout / "target/release").mkdir(parents=True)
        (checkout / "target/release/splitbft").symlink_to(Path(os.environ["SPLITBFT"]).resolve())
        for part in CHECKOUT:
            (checkout / part).symlink_to(ROOT / part)
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SPLITBFT") and not name.lower().endswith("_proxy")
        }
        with (folder / "output").open("ab") as output:
            bash = subprocess.Popen(
                ["bash", "-Eeuo", "pipefail"],
                bufsize=0,
                cwd=checkout,
                env=environment | {"TMPDIR": str(checkout)},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with bash:
            try:
                opened = Terminal(bash, folder)
                opened.type("""trap 'echo "Line $LINENO exited $?"' ERR""")
                yield opened
            finally:
                end_session(bash.pid)


def follow(page: str, setup: Block = ON_THE_PATH) -> None:
    """Run a page, with free ports in place of its own."""
    with free_ports() as first, terminal() as reader:

        def moved(text: str) -> str:
            return PORT.sub(lambda port: str(int(port[0]) - FIRST_PORT + first), text)

        for line, commands, shown, runs in [setup, *blocks(page)]:
            if runs:
                reader.run(line, moved(commands), moved(shown))


def guide(name: str) -> str:
    return (GUIDES / f"{name}.md").read_text()


class Pages(unittest.TestCase):
    def test_readme(self) -> None:
        follow((ROOT / "README.md").read_text(), setup=MAKE_DEV)

    def test_use(self) -> None:
        follow(guide("use"))

    def test_application(self) -> None:
        follow(guide("application"))

    def test_compartment(self) -> None:
        follow(guide("compartment"))

    def test_operate(self) -> None:
        follow(guide("operate"))

    def test_audit(self) -> None:
        follow(guide("audit"))

    def test_nothing_is_left_out_but_the_two_make_commands(self) -> None:
        left_out = []
        for path in [ROOT / "README.md", *GUIDES.glob("*.md")]:
            self.assertTrue(hasattr(self, f"test_{path.stem.lower()}"), f"{path} has no test")
            found = blocks(page := path.read_text())
            fences = sum(4 if block.shown else 2 for block in found)
            self.assertEqual(page.count("```"), fences, f"{path} has a block of another kind")
            skipped = "".join(block.commands for block in found if not block.runs)
            left_out += [line.partition("#")[0].strip() for line in skipped.splitlines()]
        self.assertEqual(left_out, ["make dev", "make test"])


class WrongPages(unittest.TestCase):
    def test_a_wrong_command_fails_with_its_line(self) -> None:
        with self.assertRaisesRegex(AssertionError, "Line 4 exited 2"):
            follow("# Page\n```sh\nsplitbft --version\nsplitbft putt key | cat\ntrue\n```\n")

    def test_output_that_is_missing_or_out_of_order_fails(self) -> None:
        page = "```sh\necho one\necho two\n```\n```text\n{}\n```\n"
        follow(page.format("o…\ntwo"))
        for shown in ["three", "on", "two\none"]:
            with self.assertRaisesRegex(AssertionError, "did not print"):
                follow(page.format(shown))

    def test_a_process_that_a_failed_page_left_is_ended(self) -> None:
        with self.assertRaises(AssertionError) as failure:
            follow("```sh\nsleep 1000 &\necho $!\nfalse\n```\n")
        pid = int(str(failure.exception).splitlines()[1])
        self.assertNotIn(pid, running())
