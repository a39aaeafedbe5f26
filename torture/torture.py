"""Drive clients through gateways under seeded faults, and check their history and the usage."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import disks
import harness
import usage
from clusters import BenchError
from faults import PARTIAL, TOTAL
from harness import MIB, note, print_rows, verdict
from load import Clients
from machines import REPLICAS, Deployment, kill
from processes import KINDS
from schedule import SPARED_GATEWAYS, SPARED_REPLICAS, Schedule
from usage import Trend

# The run is the first process of its own namespaces. So it needs no root, cannot change this
# machine's network, and leaves no process behind.
UNSHARE = "unshare --map-root-user --net --mount --pid --fork --mount-proc --kill-child"
INSIDE = "SPLITBFT_TORTURE_INSIDE"
# In a shorter run the bounded caches are still filling.
LEAST_MINUTES_TO_JUDGE_MEMORY = 30


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minutes", type=int, default=60, help="how long the faults go on")
    add("--seed", type=int, default=random.randrange(10**6), help="draws the faults")
    add("--pause-ms", type=int, default=200, help="each client's mean pause between calls")
    add("--keep", action="store_true", help="keep the evidence of a run that passes too")
    add("--history", type=Path, default=harness.TARGET / "history", help="the clients' binary")
    options = harness.parse(parser)
    if options.minutes < 2:
        parser.error("--minutes must be at least 2")
    if not 0 <= options.pause_ms <= 1000:
        parser.error("--pause-ms must be from 0 to 1,000")
    return options


def report_faults(schedule: Schedule) -> None:
    """Print how often each fault came."""
    rows = [
        [name, str(schedule.counts[name]), f"{schedule.slowest[name]:.1f} s"]
        if schedule.counts[name]
        else [name, "0", ""]
        for name in PARTIAL | TOTAL
    ]
    total = ["all", str(schedule.counts.total()), ""]
    print_rows([["Fault", "Times", "Longest wait after"], *rows, total])


def report_history(counts: dict[str, int]) -> None:
    """Print what the clients did, once their checks have passed."""
    print(
        f"\nOperations: {counts['operations']:,}, of which {counts['errors']:,} with an unknown "
        f"outcome.\nAnswered: {counts['reads']:,} reads, {counts['puts']:,} puts, "
        f"{counts['swaps']:,} swaps and {counts['refused_swaps']:,} refused swaps."
        f"\nAll {counts['puts'] + counts['swaps']:,} acknowledged writes are kept. "
        f"{counts['watches']} watches each saw the same {counts['events']:,} writes."
        "\nPorcupine's verdict: linearizable."
    )


def report_usage(trends: Sequence[Trend], judges_memory: bool) -> bool:
    """Print each spared process's usage. Returns whether all that is judged is flat."""
    rows = [
        [
            it.name,
            f"{it.early_memory / MIB:.1f}",
            f"{it.late_memory / MIB:.1f}",
            verdict(it.is_memory_flat()) if judges_memory else "too short to judge",
            f"{it.early_descriptors:g}",
            f"{it.late_descriptors:g}",
            verdict(it.are_descriptors_flat()),
        ]
        for it in trends
    ]
    print_rows([["Process", "MiB early", "late", "Flat", "Fds early", "late", "Flat"], *rows])
    return all(
        it.are_descriptors_flat() and (it.is_memory_flat() or not judges_memory) for it in trends
    )


def torture(options: argparse.Namespace, deployment: Deployment) -> None:
    """One run, which raises an error unless it passes."""
    deployment.found()
    deployment.await_whole()
    for replica in REPLICAS:
        disks.keep_copy(deployment.disk(replica))
    spared = [deployment.replicas[number] for number in SPARED_REPLICAS]
    spared += [deployment.gateways[number] for number in SPARED_GATEWAYS]
    names = sorted(name for machine in spared for name in machine.processes())
    if len(names) != len(KINDS) * len(SPARED_REPLICAS) + len(SPARED_GATEWAYS):
        raise BenchError(f"these are not all the spared processes: {names}")

    clients = Clients(options.history.resolve(), deployment, options.pause_ms)
    schedule, seconds = Schedule(deployment, clients, options.seed), 60 * options.minutes
    table = deployment.folder / "usage.csv"
    try:
        clients.await_progress()
        with usage.sampling(deployment.machines, schedule.elapsed, table) as samples:
            schedule.run(seconds)
        schedule.close()
    except (BenchError, OSError) as error:
        schedule.note(f"failed: {error}")
        raise
    finally:
        report_faults(schedule)
        note("Waiting for the clients to save and check their history")
        clients.finish()
    report_history(clients.counts())
    trends = [usage.trend(samples, name, seconds) for name in names]
    if not report_usage(trends, options.minutes >= LEAST_MINUTES_TO_JUDGE_MEMORY):
        raise BenchError("memory or file descriptors grew")


def main() -> None:
    """Enter the namespaces, and run. The evidence stays unless the run passes."""
    options = parse_options()
    if not (os.environ.get(INSIDE) and os.getpid() == 1):
        os.environ[INSIDE] = "1"
        os.execvp("unshare", [*UNSHARE.split(), sys.executable, "-u", *sys.argv])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="torture-", dir=options.dir.resolve()))
    print(f"Seed {options.seed}, for {options.minutes} minutes, in {folder}")
    deployment, start = Deployment(options.splitbft, folder), time.monotonic()
    try:
        torture(options, deployment)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"\nFAILED with seed {options.seed}: {error}\nThe evidence is in {folder}")
    except KeyboardInterrupt:
        sys.exit(130)
    kill(*deployment.machines)
    cores = sum(os.times()[:4]) / (time.monotonic() - start)
    if not options.keep:
        shutil.rmtree(folder)
    print(f"\nPassed with seed {options.seed}, on {cores:.2f} of a core.")


if __name__ == "__main__":
    main()
