"""One real module, in a `splitbft keep` process."""

import select
import subprocess
from pathlib import Path

from layouts import VERSION, Compartment, Input, Output, Reader, sized

PATIENCE_SECONDS = 120


class KeepError(Exception):
    """A keep that stopped, or did not answer."""


class Keep:
    """Answers one frame at a time."""

    def __init__(self, splitbft: Path, compartment: Compartment, language: str) -> None:
        self.name = f"the {language} {compartment.name.lower()}"
        command = [str(splitbft), "keep", compartment.name.lower(), language]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)
        _evidence = self._read_frame()
        hello = Reader(self._read_frame())
        hello.take(len(VERSION) + 1)
        self.key = hello.take(32)
        self.exchange_key = hello.take(32)

    def ask(self, tag: Input, fields: bytes) -> tuple[Output, Reader]:
        """Send an Input, and return its Output's tag and fields."""
        assert self._process.stdin
        self._process.stdin.write(sized(bytes([tag]) + fields))
        output = Reader(self._read_frame())
        return Output(output.number(1)), output

    def close(self) -> None:
        """End the process."""
        with self._process:
            self._process.kill()

    def _read_frame(self) -> bytes:
        return self._read(int.from_bytes(self._read(4), "little"))

    def _read(self, length: int) -> bytes:
        assert self._process.stdout
        content = b""
        while len(content) < length:
            if not select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0]:
                raise KeepError(f"{self.name} wrote nothing for {PATIENCE_SECONDS} s")
            more = self._process.stdout.read(length - len(content))
            if not more:
                raise KeepError(f"{self.name} exited")
            content += more
        return content
