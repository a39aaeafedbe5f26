"""The method: fill the history, choose each side's load, then measure the sides in turns."""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from clusters import BenchError, Cluster, Load, Sample
from harness import MIB, note

Number = TypeVar("Number", int, float)

# Lets one cluster finish its background work before the other is measured.
SETTLE_SECONDS = 0.3
# As shares of a round: the length of a step of a sweep, and of a run with one operation in flight.
SWEEP_SHARE = 0.6
LONE_SHARE = 1 / 3
# The store keeps this much history, and an overwrite adds about this much besides the old value.
HISTORY_BYTES = 64 * MIB
HISTORY_PER_OVERWRITE = 320
FILLING = Load(8192)
FILLING_SECONDS = 2

OUR_IN_FLIGHT = (2048, 4096, 8192)
# At 8,192 in flight etcd refuses puts with "too many requests".
ETCD_IN_FLIGHT = (128, 512, 1024, 2048, 4096)
SEVERAL_CONNECTIONS = 4


class Series(NamedTuple):
    """One cluster's figures under one load, a value for each round."""

    name: str
    load: Load
    rates: Sequence[float]
    p50s: Sequence[float]
    p99s: Sequence[float]


def show(name: str, load: Load, sample: Sample) -> None:
    """A sample, as progress."""
    note(
        f"  {name:<14} {load!s:<34} {sample.ops_per_second:>9,.0f} "
        f"{'gets' if load.reads else 'puts'}/s"
        f"   p50 {sample.p50_ms:7.2f} ms   p99 {sample.p99_ms:7.2f} ms"
    )


def measure(cluster: Cluster, load: Load, seconds: float) -> Sample:
    """Take one sample, and show it."""
    time.sleep(SETTLE_SECONDS)
    sample = cluster.measure(load, seconds)
    show(cluster.name, load, sample)
    return sample


def fill_history(cluster: Cluster, load: Load = FILLING) -> None:
    """Overwrite until each further put also pays for compaction. Before that we are faster."""
    note(f"Filling the history of {cluster.name}")
    left = HISTORY_BYTES // (HISTORY_PER_OVERWRITE + load.value_bytes)
    seconds: float = FILLING_SECONDS
    while left > 0:
        # A run's first put to each key and its deletion together leave more than an overwrite.
        done = cluster.run(load.flags(), seconds)["operations"]
        left -= done
        seconds = min(max(left / done * seconds, FILLING_SECONDS / 2), 10 * FILLING_SECONDS)


def sweep(cluster: Cluster, loads: Sequence[Load], seconds: float) -> dict[Load, Sample]:
    """A short sample of each load that it bears. These only choose: a best of many is biased."""
    samples = {}
    for load in loads:
        try:
            samples[load] = measure(cluster, load, seconds * SWEEP_SHARE)
        except BenchError as error:
            cluster.check()
            note(f"  {cluster.name} does not bear {load}: {str(error).splitlines()[-1]}")
    return samples


def fastest(samples: dict[Load, Sample]) -> Load:
    """The load with the highest rate."""
    if not samples:
        raise BenchError("every load of a sweep failed")
    return max(samples, key=lambda load: samples[load].ops_per_second)


def fastest_within(samples: dict[Load, Sample], p99_ms: float) -> Load:
    """The fastest load whose p99 is under a bound, or failing that the one nearest to it."""
    within = {load: sample for load, sample in samples.items() if sample.p99_ms < p99_ms}
    if samples and not within:
        return min(samples, key=lambda load: samples[load].p99_ms)
    return fastest(within)


def varied(load: Load, in_flight: Sequence[int]) -> list[Load]:
    """The same work at each concurrency."""
    return [load._replace(in_flight=count) for count in in_flight]


def at_our_best(
    cluster: Cluster, work: Load, seconds: float, in_flight: Sequence[int] = OUR_IN_FLIGHT
) -> tuple[Cluster, Load]:
    """A cluster that our client loads, with its best concurrency."""
    return cluster, fastest(sweep(cluster, varied(work, in_flight), seconds))


def at_etcds_best(
    cluster: Cluster, work: Load, seconds: float, in_flight: Sequence[int] = ETCD_IN_FLIGHT
) -> tuple[Cluster, Load]:
    """One that etcd's client loads, with its best concurrency and then number of connections."""
    samples = sweep(cluster, varied(work, in_flight), seconds)
    several = fastest(samples)._replace(connections=SEVERAL_CONNECTIONS)
    return cluster, fastest(samples | sweep(cluster, [several], seconds))


def alternate(
    entrants: Sequence[tuple[Cluster, Load]], rounds: int, seconds: float
) -> list[Series]:
    """Each entrant's figures. They take turns, so a drift in the machine's speed hits them all."""
    note("Measuring in turns")
    turns = [[measure(cluster, load, seconds) for cluster, load in entrants] for _ in range(rounds)]
    return [
        Series(cluster.name, load, *zip(*samples, strict=True))
        for (cluster, load), samples in zip(entrants, zip(*turns, strict=True), strict=True)
    ]


def bounded(kind: type[Number], least: int, most: int) -> Callable[[str], Number]:
    """The type of an option that has limits."""

    def number(text: str) -> Number:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return kind(text)

    return number


def parser(description: str | None, seconds: float) -> argparse.ArgumentParser:
    """A command line with --rounds and --seconds."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    options.add_argument(
        "--rounds", type=bounded(int, 1, 20), default=5, help="rounds for each figure, 1 to 20"
    )
    options.add_argument(
        "--seconds",
        type=bounded(float, 1, 30),
        default=seconds,
        help="length of a saturated round, 1 to 30; other runs scale with it",
    )
    return options
