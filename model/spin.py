"""Run Spin on the model: an exhaustive search, or a random walk."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from steps import Bounds, Trace, parse_trace

SPEC = Path(__file__).resolve().parent / "spec"
MEGABYTES = 5000

# Every state is stored whole: no lossy hashing. With one process there is no order to reduce.
VERIFIER_FLAGS = ("-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", f"-DMEMLIM={MEGABYTES}")

# Text from the two assertions that a search is meant to break.
FORK = "history["
GOAL = "at_goal"


class SpinError(Exception):
    """A run that gave no result, or not the one needed."""


class Proof(NamedTuple):
    """A search that ran to its end, and broke no assertion."""

    states: int
    megabytes: int


class Spin:
    """Works on a copy of the model, since Spin writes beside it."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = str(program)
        self.folder = folder
        shutil.copytree(SPEC, folder, dirs_exist_ok=True)

    def prove(self, bounds: Bounds, defines: tuple[str, ...]) -> Proof:
        """Visit every state."""
        report = self._search(bounds, defines, "-O2", hash_bits=24)
        if "assertion violated" in report:
            steps = self._trail(bounds, defines).steps
            lines = [f"  {step}: {step.outcome}" for step in steps]
            raise SpinError("\n".join([report.splitlines()[0], *lines]))
        states = re.search(r"(\S+) states, stored", report)
        memory = re.search(r"(\S+)\s+total actual memory usage", report)
        is_cut_short = re.search("Search not completed|depth too small|MEMLIM bound", report)
        if is_cut_short or "errors: 0" not in report or not states or not memory:
            raise SpinError(f"the search did not finish:\n{report}")
        return Proof(int(float(states[1])), round(float(memory[1])))

    def refute(self, bounds: Bounds, defines: tuple[str, ...], assertion: str) -> Trace:
        """Find a run that breaks this assertion."""
        report = self._search(bounds, defines, "-O0", hash_bits=20)
        violation = re.search("assertion violated.*", report)
        if not violation or assertion not in violation[0]:
            raise SpinError(f"the search found no such run:\n{report}")
        return self._trail(bounds, defines)

    def walk(self, bounds: Bounds, seed: int) -> Trace:
        """Take random steps. The assertions hold here too."""
        output = self._spin(bounds, (), "-T", f"-n{seed}", "walk.pml")
        if errors := re.findall("spin: .*", output):
            raise SpinError("\n".join(errors))
        return parse_trace(bounds, output)

    def _search(self, bounds: Bounds, defines: tuple[str, ...], level: str, hash_bits: int) -> str:
        self._spin(bounds, defines, "-a", "search.pml")
        self._run("gcc", level, *VERIFIER_FLAGS, "-o", "pan", "pan.c")
        return self._run("./pan", "-n", "-m10000", f"-w{hash_bits}")

    def _trail(self, bounds: Bounds, defines: tuple[str, ...]) -> Trace:
        return parse_trace(bounds, self._spin(bounds, defines, "-T", "-t", "search.pml"))

    def _spin(self, bounds: Bounds, defines: tuple[str, ...], *arguments: str) -> str:
        sizes = [f"{name.upper()}={value}" for name, value in bounds._asdict().items()]
        return self._run(self.program, *(f"-D{it}" for it in (*sizes, *defines)), *arguments)

    def _run(self, *command: str) -> str:
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            output = (result.stdout + result.stderr)[-2000:]
            raise SpinError(f"{' '.join(command)} exited with {result.returncode}:\n{output}")
        return result.stdout
