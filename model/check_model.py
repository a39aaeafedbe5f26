#!/usr/bin/env python3
"""Check the protocol's model with Spin, and replay its traces against the real modules."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from archive import FaultError
from plan import FULL, OUTCOMES, QUICK, WALKS, Goal, Mutation, Plan, Search
from real_keep import KeepError
from replay import Replayer, ReplayError
from spin import FORK, GOAL, Spin, SpinError
from spin_install import InstallError, find_spin
from steps import TAKEN, Step

# Most of a walk's tries are refused, and a refusal changes nothing.
REFUSALS_IN_A_ROW = 2


def cpu_seconds() -> float:
    """Of this process, and of those that it has waited for."""
    return sum(os.times()[:4])


def thin(steps: list[Step]) -> list[Step]:
    """Between two steps that are taken, keep the first few of each input and refusal."""
    kept = []
    refusals: Counter[tuple[str, str]] = Counter()
    for step in steps:
        if step.outcome.verdict == TAKEN:
            refusals.clear()
        refusals[step.input, step.outcome.verdict] += 1
        if refusals[step.input, step.outcome.verdict] <= REFUSALS_IN_A_ROW:
            kept.append(step)
    return kept


class Checks:
    """Each returns a line that says what it found, or raises."""

    def __init__(self, spin: Spin, replayer: Replayer) -> None:
        self.spin = spin
        self.replayer = replayer

    def search(self, search: Search) -> str:
        proof = self.spin.prove(search.bounds, search.defines)
        return f"safe in {proof.states:,} states, {proof.megabytes:,} MB"

    def goal(self, goal: Goal) -> str:
        bounds, defines = goal.search
        trace = self.spin.refute(bounds, (*defines, f"GOAL={goal.name}"), GOAL)
        self.replayer.follow(trace)
        return f"reached in {len(trace.steps)} steps, which the modules follow"

    def mutation(self, mutation: Mutation) -> str:
        bounds, defines = mutation.search
        trace = self.spin.refute(bounds, (*defines, mutation.name), FORK)
        departure = self.replayer.resist(trace, mutation.inputs)
        return f"forks in {len(trace.steps)} steps; the modules do not: {departure}"

    def walk(self, seed: int) -> str:
        trace = self.spin.walk(WALKS[(seed - 1) % len(WALKS)], seed)
        steps = thin(trace.steps)
        self.replayer.follow(trace._replace(steps=steps))
        taken = sum(step.outcome.verdict == TAKEN for step in steps)
        return f"the modules follow {taken} steps and {len(steps) - taken:,} refusals"

    def coverage(self) -> str:
        matched = self.replayer.matched
        wanted = [(name, it) for name, verdicts in OUTCOMES.items() for it in verdicts.split()]
        if missing := [" ".join(pair) for pair in wanted if not matched[pair]]:
            raise ReplayError(f"no replay reached {', '.join(missing)}")
        return f"{matched.total():,} outcomes compared, of {len(matched)} kinds"

    def named(self, plan: Plan) -> list[tuple[str, Callable[[], str]]]:
        """The plan's checks, with their titles."""
        return [
            *(
                (" ".join(["search", str(it.bounds), *it.defines]), partial(self.search, it))
                for it in plan.searches
            ),
            *((f"goal {it.name}", partial(self.goal, it)) for it in plan.goals),
            *((f"mutation {it.name}", partial(self.mutation, it)) for it in plan.mutations),
            *((f"walk {seed}", partial(self.walk, seed)) for seed in range(1, plan.walks + 1)),
        ]


def run(checks: list[tuple[str, Callable[[], str]]]) -> bool:
    """Run them all, one at a time. Returns whether all passed."""
    failures = 0
    for title, check in checks:
        start = cpu_seconds()
        try:
            print(f"{title}: {check()} ({cpu_seconds() - start:.1f} s)", flush=True)
        except (SpinError, ReplayError, FaultError, KeepError) as error:
            print(f"{title}: FAILED: {error}", flush=True)
            failures += 1
    print(f"{len(checks) - failures} of {len(checks)} passed, in {cpu_seconds():.0f} CPU-seconds")
    return failures == 0


def main() -> None:
    """Exit with 1 if a check fails, or none could run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splitbft", type=Path, required=True, help="the binary to replay on")
    parser.add_argument("--full", action="store_true", help="larger bounds, and more of each check")
    parser.add_argument("--only", metavar="TEXT", help="only the checks whose titles contain this")
    options = parser.parse_args()
    if not options.splitbft.is_file():
        parser.error(f"there is no {options.splitbft}; run `make build` first")
    try:
        with tempfile.TemporaryDirectory() as folder:
            checks = Checks(Spin(find_spin(), Path(folder)), Replayer(options.splitbft.resolve()))
            named = checks.named(FULL if options.full else QUICK)
            if options.only is None:
                named.append(("coverage", checks.coverage))
            elif not (named := [it for it in named if options.only in it[0]]):
                parser.error(f"no check's title contains {options.only!r}")
            sys.exit(0 if run(named) else 1)
    except (InstallError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
