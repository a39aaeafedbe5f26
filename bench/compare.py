"""Compare SplitBFT's puts with etcd's, on this machine and in one run. `make bench` runs this."""

import argparse
import os
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import clusters
import harness
from clusters import Cluster, Load, Sample
from harness import TARGET, note, print_rows, verdict

# At 8,192 in flight etcd refuses puts with "too many requests".
ETCD_LOADS = [Load(count, links) for count in (64, 256, 1024, 2048, 4096) for links in (1, 4)]


class Goal(NamedTuple):
    """The loads to try SplitBFT at, and the targets for it as ratios to etcd."""

    loads: Sequence[Load]
    least_rate: float
    most_latency: float


OWN_CLIENT = Goal([Load(count) for count in (1024, 2048, 4096, 8192, 16384)], 3, 4)

# Lets one cluster finish its background work before the other is measured.
SETTLE_SECONDS = 0.5


def measure(cluster: Cluster, load: Load, seconds: float) -> Sample:
    """Take one sample, and show it as progress."""
    time.sleep(SETTLE_SECONDS)
    sample = cluster.measure(load, seconds)
    note(
        f"  {cluster.name:<14} {load!s:<32} {sample.ops_per_second:>9,.0f} puts/s"
        f"   p50 {sample.p50_ms:7.2f} ms   p99 {sample.p99_ms:7.2f} ms"
    )
    return sample


def best_load(cluster: Cluster, loads: Sequence[Load], seconds: float) -> Load:
    """The load with the highest rate. These samples only choose: a best of many is biased."""
    return max(loads, key=lambda load: measure(cluster, load, seconds).ops_per_second)


def alternate(
    entrants: Sequence[tuple[Cluster, Load]], rounds: int, seconds: float
) -> list[list[Sample]]:
    """Each entrant's samples. They take turns, so a drift in the machine's speed hits both."""
    turns = [[measure(cluster, load, seconds) for cluster, load in entrants] for _ in range(rounds)]
    return [list(samples) for samples in zip(*turns, strict=True)]


def spread(values: Sequence[float], digits: int) -> str:
    """The median, then the range."""
    median, low, high = (f"{pick(values):,.{digits}f}" for pick in (statistics.median, min, max))
    return f"{median} ({low} to {high})"


def print_table(
    title: str, entrants: Sequence[tuple[Cluster, Load]], results: Sequence[Sequence[Sample]]
) -> None:
    """One row for each cluster."""
    rows = [[title, "puts/s", "p50 ms", "p99 ms", ""]]
    for (cluster, load), samples in zip(entrants, results, strict=True):
        rates, medians, tails = zip(*samples, strict=True)
        rows.append(
            [cluster.name, spread(rates, 0), spread(medians, 2), spread(tails, 2), str(load)]
        )
    print_rows(rows)


def ratio(results: Sequence[Sequence[Sample]], field: str) -> float:
    """The second cluster's median over the first's."""
    theirs, ours = (
        statistics.median(float(getattr(sample, field)) for sample in samples)
        for samples in results
    )
    return ours / theirs


def compare(etcd: Cluster, splitbft: Cluster, goal: Goal, rounds: int, seconds: float) -> None:
    """Find each cluster's best load, measure both there and with a lone put, and report."""
    # SplitBFT is faster until its history fills and it starts to compact, which would both
    # flatter it and favour whichever load came first in the sweep.
    note("Filling each cluster's history")
    measure(etcd, Load(1024, 1), 2.5 * seconds)
    measure(splitbft, Load(1024), 2.5 * seconds)
    note("Finding each cluster's best load")
    saturated = [
        (etcd, best_load(etcd, ETCD_LOADS, seconds / 2)),
        (splitbft, best_load(splitbft, goal.loads, seconds / 2)),
    ]
    note("Measuring at those loads")
    saturated_results = alternate(saturated, rounds, seconds)
    note("Measuring a lone put")
    lone = [(etcd, Load(1, 1)), (splitbft, Load(1))]
    lone_results = alternate(lone, rounds, seconds / 3)

    print(
        f"\n{clusters.VALUE_BYTES}-byte puts over {clusters.KEYS:,} keys. "
        f"{clusters.ETCD_MEMBERS} etcd members without TLS, and {clusters.REPLICAS} SplitBFT "
        f"replicas without a TEE.\nBoth sync to one disk, and share {os.cpu_count()} cores with "
        f"their load. Medians of {rounds} rounds, lowest to highest in brackets."
    )
    print_table("Saturated", saturated, saturated_results)
    print_table("Lone put", lone, lone_results)
    rate, latency = ratio(saturated_results, "ops_per_second"), ratio(lone_results, "p50_ms")
    print(
        f"\nSaturated rate: {rate:.2f} times etcd's "
        f"(target: at least {goal.least_rate}, {verdict(rate >= goal.least_rate)})"
        f"\nLone put's p50: {latency:.2f} times etcd's "
        f"(target: at most {goal.most_latency}, {verdict(latency <= goal.most_latency)})"
    )


def parse_options(description: str | None) -> argparse.Namespace:
    """Read the command line, and check its limits."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5, help="rounds for each figure, 1 to 20")
    parser.add_argument(
        "--seconds",
        type=float,
        default=6,
        help="length of a saturated round, 1 to 30; a sweep step takes half, a lone round a third",
    )
    options = harness.parse(parser)
    if not 1 <= options.rounds <= 20:
        parser.error("--rounds must be from 1 to 20")
    if not 1 <= options.seconds <= 30:
        parser.error("--seconds must be from 1 to 30")
    return options


def main() -> None:
    """Run the comparison. A missed target is reported; only an error fails."""
    options = parse_options(__doc__)
    with (
        harness.workspace(options.dir) as directory,
        clusters.etcd(TARGET / "bench", directory) as etcd,
        clusters.splitbft(options.splitbft, directory) as splitbft,
    ):
        compare(etcd, splitbft, OWN_CLIENT, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
