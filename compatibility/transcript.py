"""Shell commands with what they must print, in the form that docs/compatibility.md gives."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

STEP_SECONDS = 120
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number"}
TYPES |= {float: "number", type(None): "null"}

# Each field's path, like `.kvs[].key`, and its types.
Fields = dict[str, list[str]]


class Mismatch(AssertionError):
    """The binary did not do what a transcript says."""


class Step(NamedTuple):
    """One command. With nothing expected, any output passes."""

    place: str
    command: str
    expected: str
    code: int

    def run(self, folder: Path, environment: Mapping[str, str], recorded: Fields) -> Fields:
        """Check it, and return the fields of the JSON that it printed."""
        # `timeout` also ends what the command started in the background.
        shell = ["timeout", str(STEP_SECONDS), "bash", "-euo", "pipefail", "-c", self.command]
        done = subprocess.run(
            shell, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        try:
            if done.returncode != self.code:
                raise Mismatch(f"it exited {done.returncode}, not {self.code}")
            return self.check(done.stdout, recorded)
        except (Mismatch, ValueError) as cause:
            said = (done.stdout + done.stderr).decode(errors="backslashreplace")
            raise Mismatch(f"{self.place}: {cause}\n$ {self.command}\n{said}") from None

    def check(self, output: bytes, recorded: Fields) -> Fields:
        """Compare its output with what is expected, and with the fields that a release printed."""
        if not self.expected.startswith("{"):
            expected = self.expected.encode().decode("unicode_escape").encode("latin-1")
            if expected and output.removesuffix(b"\n") != expected:
                raise Mismatch(f"it printed {output!r}, not {expected!r}")
            return {}
        found = list(json_values(output.decode()))
        compare(list(json_values(self.expected)), found, "")
        fields = fields_of(found)
        for path, types in recorded.items():
            # A field that was only seen as null has no type on record.
            if path not in fields or (types and fields[path] != types):
                raise Mismatch(f"{path} had the types {types}, and now has {fields.get(path)}")
        return fields


def read(path: Path) -> list[Step]:
    """A transcript's steps."""
    steps: list[Step] = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("$ "):
            steps.append(Step(f"{path.name}:{number}", line[2:], "", 0))
        elif line and not line.startswith("#"):
            last = steps.pop()
            if line == ">" or line.startswith("> "):
                steps.append(last._replace(command=f"{last.command}\n{line[2:]}"))
            elif code := re.fullmatch(r"\[(\d+)]", line):
                steps.append(last._replace(code=int(code[1])))
            else:
                steps.append(last._replace(expected=f"{last.expected}\n{line}".lstrip("\n")))
    return steps


def json_values(text: str) -> Iterator[Any]:
    """Values that follow one another."""
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:]


def compare(expected: Any, found: Any, path: str) -> None:
    """An object may have gained fields. All else must be as expected."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for name, value in expected.items():
            if name not in found:
                raise Mismatch(f"{path}.{name} is missing")
            compare(value, found[name], f"{path}.{name}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for index, value in enumerate(expected):
            compare(value, found[index], f"{path}[{index}]")
    elif type(expected) is not type(found) or expected != found:
        raise Mismatch(f"{path or 'the output'} is {found!r}, not {expected!r}")


def fields_of(values: list[Any]) -> Fields:
    """The items of a list share their paths. Null counts as no type."""
    types: dict[str, set[str]] = {}
    unseen = [("", value) for value in values]
    while unseen:
        path, value = unseen.pop()
        types.setdefault(path, set()).add(TYPES[type(value)])
        if isinstance(value, dict):
            unseen += [(f"{path}.{name}", field) for name, field in value.items()]
        elif isinstance(value, list):
            unseen += [(f"{path}[]", item) for item in value]
    return {path: sorted(types[path] - {"null"}) for path in sorted(types) if path}
