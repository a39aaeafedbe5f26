"""Compare each mix of languages with all-Rust, on this machine and in one run."""

import argparse
import os
import sys
from contextlib import ExitStack

import clusters
import harness
from clusters import Load
from compare import alternate, measure, parse_options, print_table, ratio
from harness import verdict

MIXES = ("rust", "diverse", "c", "assemblyscript")
SATURATED = Load(8192)
LEAST_DIVERSE_RATIO = 0.8


def compare(entrants: list[clusters.Cluster], options: argparse.Namespace) -> None:
    """Measure the clusters in turns, saturated and with a lone put, and report."""
    print("Filling each cluster's history", file=sys.stderr)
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
    for mix, samples in zip(MIXES[1:], saturated_results[1:], strict=True):
        share = ratio([saturated_results[0], samples], "ops_per_second")
        target = f" (target: {LEAST_DIVERSE_RATIO}, {verdict(share >= LEAST_DIVERSE_RATIO)})"
        print(f"{mix}: {share:.2f} of the all-Rust rate{target if mix == 'diverse' else ''}")


def main() -> None:
    """Run the comparison. A missed target is reported; only an error fails."""
    options = parse_options(__doc__)
    with harness.workspace(options.dir) as directory, ExitStack() as stack:
        entrants = []
        for mix in MIXES:
            (directory / mix).mkdir()
            running = clusters.splitbft(options.splitbft, directory / mix, f"--mix={mix}")
            entrants.append(stack.enter_context(running)._replace(name=mix))
        compare(entrants, options)


if __name__ == "__main__":
    main()
