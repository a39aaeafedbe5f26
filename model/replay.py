"""Replay the model's traces against the real modules."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from archive import Archive
from hostile_hosts import Exchange, Hosts
from seating import Seating
from steps import TAKEN, Step, Trace


class ReplayError(Exception):
    """The real modules did not do what the check needs."""


def describe(step: Step, exchange: Exchange) -> str:
    """One difference."""
    return f"at {step}, the model says {exchange.expected}, and {exchange.keep} {exchange.real}"


def is_refused(exchanges: list[Exchange]) -> bool:
    """Whether every frame of a step was."""
    return all(exchange.real.verdict != TAKEN for exchange in exchanges)


class Replayer:
    """Boots nine keeps for each trace, and moves the languages on by one seat each time."""

    def __init__(self, splitbft: Path) -> None:
        self.splitbft = splitbft
        self.traces = 0
        self.matched: Counter[tuple[str, str]] = Counter()

    def follow(self, trace: Trace) -> None:
        """Require the model's outcome of every frame."""
        with self._hosts(trace) as hosts:
            for step in trace.steps:
                for exchange in hosts.play(step):
                    if exchange.real != exchange.expected:
                        raise ReplayError(describe(step, exchange))
                    self.matched[step.input, exchange.real.verdict] += 1

    def resist(self, trace: Trace, inputs: tuple[str, ...]) -> str:
        """Play a mutant's whole counterexample. The modules must first depart from it at one of
        these inputs, refuse an Execute that it needs, and not fork. Returns the departure."""
        with self._hosts(trace) as hosts:
            played = [(step, list(hosts.play(step))) for step in trace.steps]
        departures = [(step, it) for step, sent in played for it in sent if it.real != it.expected]
        if not any(step.input == "Execute" and is_refused(sent) for step, sent in played):
            raise ReplayError("the real modules refuse no Execute of the counterexample")
        step, first = departures[0]
        if step.input not in inputs:
            raise ReplayError(f"not the changed rule: {describe(step, first)}")
        return f"{step.input} gets {first.real}"

    @contextmanager
    def _hosts(self, trace: Trace) -> Iterator[Hosts]:
        self.traces += 1
        with ExitStack() as cleanup:
            seating = Seating(self.splitbft, trace, self.traces, cleanup)
            yield Hosts(Archive(seating, random.Random(self.traces)))
