"""Compare each mix of languages with all-Rust, on this machine and in one run."""

import argparse
import os
from collections.abc import Sequence
from contextlib import ExitStack

import clusters
import harness
import rounds
from clusters import Cluster, Load
from harness import print_rows, verdict
from report import ratio, spread
from rounds import Series, alternate, fill_history

MIXES = ("rust", "diverse", "c", "assemblyscript")
SATURATED = Load(8192)
SECONDS = 6


def print_table(title: str, results: Sequence[Series]) -> None:
    """One row for each cluster."""
    rows = [[title, "puts/s", "p50 ms", "p99 ms", ""]]
    for it in results:
        rows.append([it.name, spread(it.rates), spread(it.p50s), spread(it.p99s), str(it.load)])
    print_rows(rows)


def compare(
    entrants: list[Cluster], targets: dict[str, float], options: argparse.Namespace
) -> None:
    """Measure the clusters in turns, saturated and with a lone put, and report."""
    for cluster in entrants:
        fill_history(cluster)
    saturated = alternate([(it, SATURATED) for it in entrants], options.rounds, options.seconds)
    lone = alternate([(it, Load(1)) for it in entrants], options.rounds, options.seconds / 3)

    print(
        f"\n{clusters.REPLICAS} replicas without a TEE share {os.cpu_count()} cores with their "
        f"load. Medians of {options.rounds} rounds, lowest to highest in brackets."
    )
    print_table("Saturated", saturated)
    print_table("Lone put", lone)
    print()
    first, *others = saturated
    for other in others:
        share, least = ratio(other.rates, first.rates), targets.get(other.name)
        target = f" (target: {least}, {verdict(share >= least)})" if least else ""
        print(f"{other.name}: {share:.2f} of {first.name}'s rate{target}")


def parse_options(description: str | None) -> argparse.Namespace:
    """Read the command line."""
    return harness.parse(rounds.parser(description, SECONDS))


def compare_variants(
    flag: str, values: tuple[str, ...], targets: dict[str, float], options: argparse.Namespace
) -> None:
    """Compare a cluster for each value of `dev`'s flag with the first. Only an error fails."""
    with harness.workspace(options.dir) as directory, ExitStack() as stack:
        entrants = []
        for value in values:
            (directory / value).mkdir()
            running = clusters.splitbft(options.splitbft, directory / value, f"{flag}={value}")
            entrants.append(stack.enter_context(running)._replace(name=value))
        compare(entrants, targets, options)


if __name__ == "__main__":
    compare_variants("--mix", MIXES, {"diverse": 0.8}, parse_options(__doc__))
