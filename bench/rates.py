"""The targets for rate and latency."""

import json
import time
from collections.abc import Iterator
from statistics import median

import clusters
import unsplit
from clusters import Cluster, Load, Sample
from report import Row, Target, at_least, at_most, spread
from rounds import (
    LONE_SHARE,
    Series,
    alternate,
    at_etcds_best,
    at_our_best,
    fastest_within,
    fill_history,
    measure,
    show,
    sweep,
    varied,
)
from setting import ETCD_PROGRAMS, Setting

PUT = Load(1)
GET = Load(1, reads=True)
# A load writes its keys before it reads them, and with one in flight that is slow.
LONE_GET = GET._replace(keys=100)
LARGE_PUT = Load(1024, value_bytes=1024)
LARGE_IN_FLIGHT = (512, 1024, 2048, 4096)
READS_IN_FLIGHT = (2048, 4096, 8192, 16384)
MOST_P99_MS = 100
# Finer than for a best rate, since the bound on p99 falls between two of them.
BOUNDED_IN_FLIGHT = (256, 512, 1024, 1536, 2048, 3072, 4096, 6144)
WARM_UP = Load(1024)
# Answers come in waves as large as the load, so a rate has steps of one wave in a round. Where the
# two sides are close, rounds are this much longer, for finer steps.
FINER = 1.5
MANY_KEYS = 1_000_000
FILL_PATIENCE_SECONDS = 600


def rate_row(work: str, ours: Series, theirs: Series, least: float | None) -> Row:
    """Two saturated rates, with the loads that gave them."""
    target = at_least(least, ours.rates, theirs.rates) if least else Target()
    remark = "; ".join(
        f"{side.name}: {side.load}, p99 {spread(side.p99s, 'ms')}" for side in (ours, theirs)
    )
    return Row(work, "a second", ours.rates, theirs.rates, target, remark)


def lone_row(
    work: str, sides: tuple[Cluster, Cluster], load: Load, most: float, setting: Setting
) -> Row:
    """The median latency of one operation at a time, ours first."""
    entrants = [(side, load) for side in sides]
    ours, theirs = alternate(entrants, setting.rounds, setting.seconds * LONE_SHARE)
    return Row(work, "ms", ours.p50s, theirs.p50s, at_most(most, ours.p50s, theirs.p50s))


def puts(setting: Setting) -> Iterator[Row]:
    """10-byte puts: saturated by our client and through the gateway, and alone."""
    rounds, seconds = setting.rounds, setting.seconds
    with setting.etcd() as members, setting.dev() as dev:
        etcd, own = members.cluster(), dev.cluster()
        fill_history(own)
        measure(etcd, WARM_UP, seconds)
        loads = varied(PUT, BOUNDED_IN_FLIGHT)
        chosen = loads.index(fastest_within(sweep(own, loads, seconds), MOST_P99_MS))
        # One short sample can miss the tail, so the next lighter load runs too, in reserve.
        finalists = [(own, load) for load in loads[max(chosen - 1, 0) : chosen + 1]]
        others = [at_etcds_best(side, PUT, seconds) for side in (etcd, dev.gateway(ETCD_PROGRAMS))]
        theirs, gateway, *candidates = alternate([*others, *finalists], rounds, seconds)
        within = [it for it in candidates if median(it.p99s) < MOST_P99_MS]
        row = rate_row("10-byte puts, saturated", (within or candidates[:1])[-1], theirs, 10)
        words = f"{row.target.words}, with p99 under {MOST_P99_MS} ms"
        yield row._replace(target=Target(words, bool(row.target.is_met and within)))
        yield rate_row("Puts through the gateway", gateway, theirs, 2)
        yield lone_row("One put on an idle cluster", (own, etcd), PUT, 2, setting)


def large_puts(setting: Setting) -> Iterator[Row]:
    """1 KB puts, saturated."""
    with setting.etcd() as members, setting.dev() as dev:
        etcd, own = members.cluster(), dev.cluster()
        fill_history(own, LARGE_PUT)
        measure(etcd, LARGE_PUT, setting.seconds)
        entrants = [
            at_our_best(own, LARGE_PUT, setting.seconds, LARGE_IN_FLIGHT),
            at_etcds_best(etcd, LARGE_PUT, setting.seconds),
        ]
        ours, theirs = alternate(entrants, setting.rounds, setting.seconds)
        yield rate_row("1 KB puts, saturated", ours, theirs, 3)


def reads(setting: Setting) -> Iterator[Row]:
    """Linearizable reads: saturated by our client and through the gateway, and alone."""
    with setting.etcd() as members, setting.dev() as dev:
        etcd, own = members.cluster(), dev.cluster()
        entrants = [
            at_our_best(own, GET, setting.seconds, READS_IN_FLIGHT),
            at_etcds_best(etcd, GET, setting.seconds),
            at_etcds_best(dev.gateway(ETCD_PROGRAMS), GET, setting.seconds),
        ]
        ours, theirs, gateway = alternate(entrants, setting.rounds, setting.seconds)
        yield rate_row("Linearizable reads, saturated", ours, theirs, 10)
        yield rate_row("Reads through the gateway", gateway, theirs, 2)
        yield lone_row("One read on an idle cluster", (own, etcd), LONE_GET, 1, setting)


def splitting(setting: Setting) -> Iterator[Row]:
    """Against the same protocol unsplit. All-Rust tells splitting's cost from the languages'."""
    with (
        setting.folder() as folder,
        unsplit.cluster(setting.program, folder) as native,
        setting.dev() as diverse,
        setting.dev("--mix=rust") as rust,
    ):
        sides = [native, diverse.cluster(), rust.cluster("all-Rust")]
        for side in sides:
            fill_history(side)
        entrants = [at_our_best(side, PUT, setting.seconds) for side in sides]
        theirs, ours, in_rust = alternate(entrants, setting.rounds, FINER * setting.seconds)
        yield rate_row("Batched puts, beside the protocol unsplit", ours, theirs, 0.85)
        yield rate_row("The same, with every compartment in Rust", in_rust, theirs, None)


def among_many_keys(setting: Setting, load: Load, seconds: float) -> Sample:
    """Write every key to a new cluster, which also fills its history, then measure overwrites."""
    with setting.dev() as dev:
        command = dev.command("bench", *load.flags(), "--fill", f"--seconds={seconds}")
        start = time.monotonic()
        with clusters.serve(command, dev.directory.parent / "bench.log") as client:
            client.wait_for(lambda line: line.endswith("}"), FILL_PATIENCE_SECONDS)
            # It has reported. Deleting the keys would take as long as writing them did.
            client.process.kill()
        spent = time.monotonic() - start
        report = json.loads(next(line for line in client.lines() if line.endswith("}")))
        if report["errors"] or not report["operations"]:
            raise client.failure("had errors")
        # A replica's lag grew while the keys were written too, so it is charged to the whole run.
        report["ops_per_second"] *= spent / (spent + dev.await_level())
        dev.check()
    show("many keys", load, Sample.of(report))
    return Sample.of(report)


def many_keys(setting: Setting) -> Iterator[Row]:
    """Puts over a million keys, at the load that is best for ten thousand."""
    with setting.dev() as dev:
        fill_history(dev.cluster())
        few, load = at_our_best(dev.cluster(), PUT, setting.seconds)
        many, seconds = load._replace(keys=MANY_KEYS), FINER * setting.seconds
        turns = [
            (among_many_keys(setting, many, seconds), measure(few, load, seconds))
            for _ in range(setting.rounds)
        ]
    ours, theirs = zip(*turns, strict=True)
    yield rate_row(
        "Puts over a million keys, beside ten thousand",
        Series("a million", many, *zip(*ours, strict=True)),
        Series("ten thousand", load, *zip(*theirs, strict=True)),
        0.7,
    )
