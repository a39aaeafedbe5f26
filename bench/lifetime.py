"""The targets for a cluster's start, its idling, and the loss of its primary."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from statistics import median

from clusters import etcd_load, output_of
from harness import note
from processes import descendants, exact_cpu_seconds, proportional_bytes
from report import Row, Target, at_most
from setting import ETCD_PROGRAMS, Setting

MOST_IDLE_MB = 250
MOST_IDLE_PERCENT = 1
# Lets what a start set going come to its end.
CALM_SECONDS = 5
FAILOVER_PATIENCE_SECONDS = 60


def in_turns(
    rounds: int, ours: Callable[[], float], theirs: Callable[[], float]
) -> tuple[list[float], list[float]]:
    """Our figure and etcd's, in each round."""
    turns = []
    for _ in range(rounds):
        turns.append((ours(), theirs()))
        note("  splitbft {:,.1f} ms, etcd {:,.1f} ms".format(*turns[-1]))
    return [turn[0] for turn in turns], [turn[1] for turn in turns]


def start(setting: Setting) -> Iterator[Row]:
    """From launching a new cluster until every member says that it is ready."""

    def milliseconds(cluster: AbstractContextManager[object]) -> float:
        launched = time.monotonic()
        with cluster:
            return 1000 * (time.monotonic() - launched)

    # This leaves the compiled modules in their cache, and both programs in memory.
    with setting.dev(), setting.etcd():
        pass
    ours, theirs = in_turns(
        setting.rounds, lambda: milliseconds(setting.dev()), lambda: milliseconds(setting.etcd())
    )
    yield Row("A new cluster's start, until ready", "ms", ours, theirs, at_most(5, ours, theirs))


def idle(setting: Setting) -> Iterator[Row]:
    """The memory and CPU time of all the processes of a new cluster that nobody asks anything."""

    def usage(pids: Sequence[int]) -> tuple[float, float]:
        since, before = time.monotonic(), sum(map(exact_cpu_seconds, pids))
        time.sleep(setting.seconds)
        share = (sum(map(exact_cpu_seconds, pids)) - before) / (time.monotonic() - since)
        return sum(map(proportional_bytes, pids)) / 1e6, 100 * share

    # A first start compiles the modules, and its keeps hold on to some of that memory.
    with setting.dev():
        pass
    with setting.etcd() as etcd, setting.dev() as dev:
        time.sleep(CALM_SECONDS)
        own = [dev.server.process.pid, *(it.pid for it in descendants(dev.server.process.pid))]
        members = [server.process.pid for server in etcd.members.values()]
        turns = [(*usage(own), *usage(members)) for _ in range(setting.rounds)]
        dev.check()
        etcd.check()
    our_mb, our_percent, their_mb, their_percent = zip(*turns, strict=True)
    remark = f"{len(own)} processes beside {len(members)}; the gateway is a thread of `dev`"
    target = Target(f"at most {MOST_IDLE_MB} MB", median(our_mb) <= MOST_IDLE_MB)
    yield Row("An idle cluster's memory (PSS)", "MB", our_mb, their_mb, target, remark)
    target = Target(f"under {MOST_IDLE_PERCENT}%", median(our_percent) < MOST_IDLE_PERCENT)
    yield Row("An idle cluster's share of a core", "%", our_percent, their_percent, target)


def failover(setting: Setting) -> Iterator[Row]:
    """The longest pause in acknowledged puts when a new cluster's primary gets kill -9."""

    def pause(load: Sequence[str], pid: int) -> float:
        report = output_of([*load, f"--kill={pid}"], FAILOVER_PATIENCE_SECONDS)
        return float(json.loads(report)["pause_ms"])

    def our_pause() -> float:
        with setting.dev() as dev:
            primary = next(it for it in dev.ask("status")["replicas"] if it["primary"])
            return pause(dev.gateway(ETCD_PROGRAMS).client, primary["pid"])

    def their_pause() -> float:
        with setting.etcd() as etcd:
            leader = etcd.leader()
            survivors = [address for address in etcd.members if address != leader]
            return pause(etcd_load(ETCD_PROGRAMS, survivors), etcd.members[leader].process.pid)

    ours, theirs = in_turns(setting.rounds, our_pause, their_pause)
    remark = "etcd's client starts a put every 5 ms: at the gateway, or at the surviving members"
    work = "The pause in writes after the primary is killed"
    yield Row(work, "ms", ours, theirs, at_most(1, ours, theirs), remark)
