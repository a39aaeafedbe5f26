#!/usr/bin/env python3
"""Take each rule's check out of the C compartments in turn, and name the test that then fails."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fetch import FetchError, fetch

ROOT = Path(__file__).resolve().parent.parent
COMPARTMENTS = ("confirmation", "preparation", "execution")
CHECK = re.compile(r"\bREQUIRE\((R\d+),.*?\);$", re.DOTALL | re.MULTILINE)

# The condition still runs, since some also fetch what they test. Skipping the optimiser's pass
# over the whole module lets each mutant recompile one file.
MUTANT_FLAGS = ("-DIGNORE(rule,condition,otherwise)=(void)(condition)", "-w", "-fno-lto")
DOES_NOT_CONFORM = 1


class MutationError(Exception):
    """A failure that says nothing about any mutant."""


class Check(NamedTuple):
    """One REQUIRE, in a file whose path is relative to compartments/."""

    file: Path
    offset: int
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"

    def compartments(self) -> tuple[str, ...]:
        """Those that compile it, the quickest to judge first."""
        owner = self.file.parts[0]
        return COMPARTMENTS if owner == "support" else (owner,)


def find_checks(sources: Path) -> Iterator[Check]:
    """Every check of a rule in the C sources."""
    for path in sorted(sources.glob("*/c/*.c")):
        source = path.read_text()
        for match in CHECK.finditer(source):
            line = source.count("\n", 0, match.start()) + 1
            yield Check(path.relative_to(sources), match.start(), line, " ".join(match[0].split()))


class Laboratory:
    """A copy of the sources, in which one check at a time is missing."""

    def __init__(self, sources: Path, conform: list[str]) -> None:
        self.sources = sources
        self.conform = conform
        self.zig = fetch("zig") / "ziglang" / "zig"
        for name in ("support", *COMPARTMENTS):
            shutil.copytree(ROOT / "compartments" / name / "c", sources / name / "c")

    def failed_test(self, compartment: str) -> str | None:
        """Build the compartment as its sources stand, and name the first test that it fails."""
        folder = self.sources / compartment / "c"
        module = self.sources / f"{compartment}.wasm"
        flags = (folder / "compile_flags.txt").read_text().split()
        files = sorted([*folder.glob("*.c"), *self.sources.glob("support/c/*.c")])
        command: list[str | Path] = [self.zig, "cc", *flags, *MUTANT_FLAGS, "-o", module, *files]
        subprocess.run(command, cwd=folder, check=True)
        judged = subprocess.run(
            [*self.conform, "--json", str(module)], capture_output=True, text=True, check=False
        )
        if judged.returncode not in (0, DOES_NOT_CONFORM):
            raise MutationError(f"conform exited with {judged.returncode}: {judged.stderr}")
        failure = json.loads(judged.stdout)["modules"][0].get("failure")
        return str(failure["check"]) if failure else None

    def failed_test_without(self, check: Check) -> str | None:
        """None if every compartment that has the check conforms without it."""
        path = self.sources / check.file
        source = path.read_text()
        rest = source[check.offset :].replace("REQUIRE", "IGNORE", 1)
        path.write_text(source[: check.offset] + rest)
        try:
            return next(filter(None, map(self.failed_test, check.compartments())), None)
        finally:
            path.write_text(source)


def count_survivors(laboratory: Laboratory, pattern: str) -> int:
    """Judge each mutant whose line matches, and print what became of it."""
    checks = [check for check in find_checks(laboratory.sources) if re.search(pattern, str(check))]
    if not checks:
        raise MutationError(f"no check matches {pattern!r}")
    for compartment in sorted({name for check in checks for name in check.compartments()}):
        if failed := laboratory.failed_test(compartment):
            raise MutationError(f"with all its checks, {compartment} fails {failed}")
    survivors = 0
    for check in checks:
        failed = laboratory.failed_test_without(check)
        survivors += failed is None
        print(check, f"fails {failed}" if failed else "SURVIVED", sep="\n    ", flush=True)
    print(f"{len(checks) - survivors} of {len(checks)} mutants caught")
    return survivors


def main() -> None:
    """Exit with 1 if any mutant survives."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="only checks whose file or text matches, such as R5"
    )
    parser.add_argument(
        "--conform",
        default=shlex.join([str(ROOT / "target/release/splitbft"), "conform"]),
        metavar="COMMAND",
        help="judges the module that is added to it, and exits with 1 if that fails",
    )
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            laboratory = Laboratory(Path(folder), shlex.split(arguments.conform))
            sys.exit(1 if count_survivors(laboratory, arguments.pattern) else 0)
    except (MutationError, FetchError, OSError, re.error, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
