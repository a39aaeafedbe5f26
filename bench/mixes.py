"""Compare each mix of languages with all-Rust, on this machine and in one run."""

import argparse
import os
from contextlib import ExitStack

import clusters
import harness
from clusters import Load
from compare import alternate, measure, parse_options, print_table, ratio
from harness import note, verdict

MIXES = ("rust", "diverse", "c", "assemblyscript")
SATURATED = Load(8192)


def compare(
    entrants: list[clusters.Cluster], targets: dict[str, float], options: argparse.Namespace
) -> None:
    """Measure the clusters in turns, saturated and with a lone put, and report."""
    note("Filling each cluster's history")
    for cluster in entrants:
        measure(cluster, SATURATED, 2.5 * options.seconds)
    saturated, lone = ([(cluster, load) for cluster in entrants] for load in (SATURATED, Load(1)))
    saturated_results = alternate(saturated, options.rounds, options.seconds)
    lone_results = alternate(lone, options.rounds, options.seconds / 3)

    print(
        f"\n{clusters.REPLICAS} replicas without a TEE share {os.cpu_count()} cores with their "
        f"load. Medians of {options.rounds} rounds, lowest to highest in brackets."
    )
    print_table("Saturated", saturated, saturated_results)
    print_table("Lone put", lone, lone_results)
    print()
    for cluster, samples in zip(entrants[1:], saturated_results[1:], strict=True):
        share, least = (
            ratio([saturated_results[0], samples], "ops_per_second"),
            targets.get(cluster.name),
        )
        target = f" (target: {least}, {verdict(share >= least)})" if least else ""
        print(f"{cluster.name}: {share:.2f} of {entrants[0].name}'s rate{target}")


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
