"""The steps of a trace, as the model prints them, and the numbers that it packs."""

import re
from typing import NamedTuple

TAKEN = "Taken"
OUTPUT_FIELDS = ("top", "votes", "report", "height", "signs", "closes", "stands")

FAULTY = re.compile(r"^faulty (\d)$", re.MULTILINE)
STEP = re.compile(r"^step (\w+) (\w+)((?: [a-z]+=\d+)+)", re.MULTILINE)


class Bounds(NamedTuple):
    """The size of a model. spec/bounds.pml explains each."""

    views: int
    slots: int
    later_slots: int = 0
    interval: int = 1

    def __str__(self) -> str:
        slots = f"{self.slots}+{self.later_slots}" if self.later_slots else self.slots
        return f"views={self.views} slots={slots} interval={self.interval}"


class Outcome(NamedTuple):
    """Taken or a refusal's name, and what the output says, in the model's numbers."""

    verdict: str
    fields: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return " ".join([self.verdict, *(f"{name}={value}" for name, value in self.fields)])


class Step(NamedTuple):
    """One input to one of the three correct keeps of a type. spec/step.pml explains the fields."""

    input: str
    keep: int
    roster: int
    view: int
    slot: int
    digest: int
    signer: int
    body: int
    forged: int
    correct: tuple[int, ...]
    outcome: Outcome

    def __str__(self) -> str:
        claim = f"roster={self.roster} view={self.view} slot={self.slot} digest={self.digest}"
        return f"{self.input} keep={self.keep} {claim}"


class Trace(NamedTuple):
    """A run of the model."""

    bounds: Bounds
    faulty: int
    steps: list[Step]


class Entry(NamedTuple):
    """A claim in the model's numbers."""

    view: int
    slot: int
    digest: int


def pack_log(entries: list[Entry]) -> int:
    """Four bits for each slot."""
    return sum((4 * view + digest) << 4 * (slot - 1) for view, slot, digest in entries)


def pack_report(base: int, entries: list[Entry]) -> int:
    """A ViewChange's checkpoint slot and prepared claims."""
    return pack_log(entries) << 4 | base << 1 | 1


def unpack_report(report: int) -> tuple[int, list[Entry]]:
    """The reverse of pack_report."""
    nibbles = [(slot, report >> 4 * slot & 15) for slot in range(1, 7)]
    return report >> 1 & 7, [Entry(bits >> 2, slot, bits & 3) for slot, bits in nibbles if bits]


def parse_step(name: str, verdict: str, text: str) -> Step:
    """One line's step."""
    pairs = [(key, int(value)) for key, value in (pair.split("=") for pair in text.split())]
    fields = dict(pairs)
    return Step(
        input=name,
        keep=fields["keep"],
        roster=fields["roster"],
        view=fields["view"],
        slot=fields["slot"],
        digest=fields["digest"],
        signer=fields["signer"],
        body=fields["body"],
        forged=fields.get("forged", 0),
        correct=tuple(value for key, value in pairs if key == "correct"),
        outcome=Outcome(verdict, tuple(pair for pair in pairs if pair[0] in OUTPUT_FIELDS)),
    )


def parse_trace(bounds: Bounds, output: str) -> Trace:
    """The trace in what Spin printed."""
    (faulty,) = FAULTY.findall(output)
    return Trace(bounds, int(faulty), [parse_step(*line) for line in STEP.findall(output)])
