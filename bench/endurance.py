"""Measure a full cluster that a blank replica joins, and a long run of overwrites."""

import argparse
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

import clusters
import harness
from clusters import KEYS, VALUE_BYTES, BenchError, Dev
from harness import MIB, note, print_rows, verdict, wait_until
from processes import KINDS, resident_bytes, running

# The most that `kv` keeps of its history, the share of its free room that it keeps at most, and
# what one overwrite of a short value adds to it.
HISTORY_BYTES = 64 * MIB
HISTORY_SHARE = 1 / 4
HISTORY_PER_OVERWRITE = 330
ENTRY_OVERHEAD = 128
# Room below the quota for the load's history and keys.
HEADROOM_BYTES = 32 * MIB
PUTS_PER_TXN = 128
FILLERS = 4
PATIENCE_SECONDS = 120
JOIN_SECONDS = 1800
SAMPLE_SECONDS = 0.5

LEAST_JOINING_RATIO = 0.5
MOST_MEMORY_GROWTH = 1.1
MOST_DISK_RATIO = 5


def ask(cluster: Dev, *arguments: str, field: str) -> int:
    """One number from a client command that may have to wait its turn."""
    patience = f"--timeout={PATIENCE_SECONDS}"
    return int(cluster.ask(*arguments, patience, timeout=10 * PATIENCE_SECONDS)[field])


class Overwrites:
    """Rounds of `splitbft bench`, one after another. Any error in one voids the benchmark."""

    def __init__(self, cluster: Dev, pool: ThreadPoolExecutor, options: argparse.Namespace):
        self.cluster = cluster
        self.stop = Event()
        # Neither the first put to each key nor those of a round's warm-up are counted.
        self.counted = 0
        self.rounds: Future[None] = pool.submit(self.repeat, options.in_flight, options.seconds)

    def repeat(self, in_flight: int, seconds: float) -> None:
        """Run rounds until told to stop."""
        load = [f"--in-flight={in_flight}", f"--seconds={seconds}"]
        load += [f"--keys={KEYS}", f"--value-size={VALUE_BYTES}"]
        while not self.stop.is_set():
            self.counted += max(0, ask(self.cluster, "bench", *load, field="operations") - KEYS)

    def revision(self) -> int:
        """The store's revision, to which each put adds one."""
        if self.rounds.done():
            self.rounds.result()
        return ask(self.cluster, "get", "none/", "--prefix", "--count-only", field="revision")

    def rate_during(self, work: Callable[[], object]) -> tuple[float, float]:
        """The puts a second while `work` runs, and its seconds."""
        first, start = self.revision(), time.monotonic()
        work()
        last, seconds = self.revision(), time.monotonic() - start
        return (last - first) / seconds, seconds


@contextmanager
def overwriting(cluster: Dev, options: argparse.Namespace) -> Iterator[Overwrites]:
    """Keep the cluster under load."""
    with ThreadPoolExecutor(1) as pool:
        load = Overwrites(cluster, pool, options)
        try:
            yield load
        finally:
            load.stop.set()
        load.rounds.result()


def put_block(cluster: Dev, block: int, value_bytes: int) -> str | None:
    """Write one transaction of new keys. Returns the refusal, if it is refused."""
    value = "x" * value_bytes
    puts = "".join(f"put fill/{block:07}/{key:03} {value}\n" for key in range(PUTS_PER_TXN))
    command = cluster.command("txn", f"--timeout={PATIENCE_SECONDS}")
    result = subprocess.run(command, input=f"\n{puts}", capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return None
    if result.returncode != 1 or "quota" not in result.stderr:
        raise BenchError(f"a transaction exited {result.returncode}: {result.stderr}")
    return result.stderr.strip()


def fill(cluster: Dev, quota: int, value_bytes: int) -> int:
    """Fill to the quota, then delete enough for the load. Returns the keys that remain."""
    block_bytes = PUTS_PER_TXN * (value_bytes + ENTRY_OVERHEAD)
    blocks, start = 0, time.monotonic()
    refusals: list[str] = []
    with ThreadPoolExecutor(FILLERS) as pool:
        while not refusals:
            if blocks * block_bytes > quota + FILLERS * block_bytes:
                raise BenchError("the cluster stored more than its quota")
            turn = range(blocks, blocks + FILLERS)
            outcomes = pool.map(lambda block: put_block(cluster, block, value_bytes), turn)
            refusals = [refusal for refusal in outcomes if refusal]
            blocks += FILLERS
            if blocks % (50 * FILLERS) == 0:
                note(f"  {blocks * block_bytes / MIB:,.0f} of {quota / MIB:,.0f} MiB")
    seconds = time.monotonic() - start

    deleted = 0
    while deleted * (value_bytes + ENTRY_OVERHEAD) < HEADROOM_BYTES:
        limit = f"--limit={4 * PUTS_PER_TXN}"
        deleted += ask(cluster, "del", "fill/", "--prefix", limit, field="deleted")
    ask(cluster, "compact", field="revision")
    wait_until(
        "a write fits again",
        lambda: put_block(cluster, blocks, value_bytes) is None,
        PATIENCE_SECONDS,
    )
    keys = (blocks - len(refusals) + 1) * PUTS_PER_TXN
    print(
        f"\nA quota of {quota / MIB:,.0f} MiB was full after {seconds:.0f} s. "
        f"The next write exited 1 with:\n  {refusals[0]}\n"
        f"Then {deleted:,} keys were deleted, and after `compact` a write fitted again."
    )
    return keys - deleted


def join(cluster: Dev, options: argparse.Namespace) -> None:
    """Replace one replica of a full cluster by a blank one, under load."""
    note("Filling the cluster")
    keys = fill(cluster, options.quota_mib * MIB, options.value_size)
    with overwriting(cluster, options) as load:
        note("Filling its history, then measuring its usual rate")
        time.sleep(options.seconds)
        usual, _ = load.rate_during(lambda: time.sleep(options.seconds))
        cluster.check()

        note("Replacing a replica by a blank one")
        leaver, directory = cluster.stop_a_backup(signal.SIGKILL)
        shutil.rmtree(directory)
        command = [str(cluster.program), "node", f"--dir={directory}"]
        with clusters.serve(command, cluster.directory.with_name("newcomer.log")) as node:

            def has_joined() -> bool:
                node.check()
                replicas = cluster.ask("status")["replicas"]
                return any(one["id"] == leaver and one.get("ready") for one in replicas)

            joining, seconds = load.rate_during(
                lambda: wait_until("the replica has joined", has_joined, JOIN_SECONDS)
            )
    print(
        f"\nThe cluster holds {keys:,} values of {options.value_size:,} bytes, "
        f"{keys * options.value_size / MIB:,.0f} MiB in all, and the load's history."
        f"\nA blank replica joined in {seconds:.1f} s."
        f"\nPuts a second: {usual:,.0f} before, {joining:,.0f} meanwhile. "
        f"That is {joining / usual:.2f} of the usual rate (target: at least "
        f"{LEAST_JOINING_RATIO}, {verdict(joining >= LEAST_JOINING_RATIO * usual)})"
    )


class Usage(NamedTuple):
    """Bytes in use: the memory of the largest process of each kind, and one replica's disk."""

    node: int
    preparation: int
    confirmation: int
    execution: int
    log: int
    ledger: int


def processes_by_kind(cluster: Dev) -> list[list[int]]:
    """The process ids of each of KINDS."""
    nodes = [replica["pid"] for replica in cluster.ask("status")["replicas"]]
    keeps = [process for process in running() if process.parent in nodes]
    return [nodes, *([keep.pid for keep in keeps if keep.words[-2] == kind] for kind in KINDS[1:])]


def usage(processes: Sequence[Sequence[int]], log: Path) -> Usage:
    """Take one sample."""
    disk = {"log": 0, "ledger": 0}
    for file in log.iterdir():
        # The host trims its log meanwhile.
        with suppress(FileNotFoundError):
            disk["ledger" if file.name.startswith("ledger") else "log"] += file.stat().st_size
    return Usage(*(max(map(resident_bytes, pids)) for pids in processes), *disk.values())


def peak(samples: Sequence[Usage]) -> Usage:
    """The highest of each figure."""
    return Usage(*map(max, zip(*samples, strict=True)))


def overwrite(cluster: Dev, options: argparse.Namespace) -> None:
    """Overwrite the same keys for long, and watch memory and disk."""
    processes = processes_by_kind(cluster)
    samples: list[Usage] = []
    start, shown = time.monotonic(), 0
    with overwriting(cluster, options) as load:
        while load.counted < options.overwrites and not load.rounds.done():
            time.sleep(SAMPLE_SECONDS)
            samples.append(usage(processes, cluster.directory / "replica-0" / "log"))
            if load.counted > shown:
                shown = load.counted
                note(f"  {shown:,} of {options.overwrites:,} overwrites")
        seconds, counted = time.monotonic() - start, load.counted
    cluster.check()

    count = min(10, len(samples))
    stretches = [
        peak(samples[len(samples) * index // count : len(samples) * (index + 1) // count])
        for index in range(count)
    ]
    print(f"\nAt least {counted:,} overwrites of {KEYS:,} keys took {seconds:.0f} s. Peaks in MiB:")
    rows = [
        [f"{index + 1} of {count}", *(f"{size / MIB:,.1f}" for size in stretch)]
        for index, stretch in enumerate(stretches)
    ]
    print_rows([["Stretch", *Usage._fields], *rows])

    early, late = peak(stretches[: (count + 1) // 2]), peak(stretches[count // 2 :])
    growth, kind = max((getattr(late, kind) / getattr(early, kind), kind) for kind in KINDS)
    # Sessions and cached replies are left out, which can only count against the disk.
    live = KEYS * (VALUE_BYTES + ENTRY_OVERHEAD)
    room = options.quota_mib * MIB - live
    state = live + min(HISTORY_BYTES, room * HISTORY_SHARE, counted * HISTORY_PER_OVERWRITE)
    disk = peak(samples).log / state
    print(
        f"\nMemory: the second half's peak is at most {growth:.2f} times the first's, for {kind} "
        f"(target: at most {MOST_MEMORY_GROWTH}, {verdict(growth <= MOST_MEMORY_GROWTH)})"
        f"\nDisk, without the ledger: at most {disk:.2f} times a state computed as "
        f"{state / MIB:.0f} MiB "
        f"(target: under {MOST_DISK_RATIO}, {verdict(disk < MOST_DISK_RATIO)})"
    )


PARTS = {"join": join, "overwrite": overwrite}
# Each number's default, least, most and meaning.
NUMBERS = {
    "--quota-mib": (1024, 48, 1024, "the cluster's quota, which `join` fills"),
    "--value-size": (4096, 1024, 8192, "bytes in each value that `join` fills it with"),
    "--overwrites": (10_000_000, 1, 1_000_000_000, "how many `overwrite` makes"),
    "--in-flight": (4096, 1, 65_536, "puts under way at once"),
    "--seconds": (30, 1, 300, "length of a round of load, and of the usual rate's measurement"),
}


def parse_options() -> argparse.Namespace:
    """Read the command line, and check its limits."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--mix", default="diverse", help="the compartments' languages")
    numbers = [
        (parser.add_argument(flag, type=int, default=default, help=meaning), least, most)
        for flag, (default, least, most, meaning) in NUMBERS.items()
    ]
    options = harness.parse(parser)
    for number, least, most in numbers:
        if not least <= getattr(options, number.dest) <= most:
            parser.error(f"{number.option_strings[0]} must be from {least:,} to {most:,}")
    return options


def main() -> None:
    """Run each part on a cluster of its own. A missed target is reported; only an error fails."""
    options = parse_options()
    print(f"{clusters.REPLICAS} replicas without a TEE share {os.cpu_count()} cores and one disk.")
    settings = [f"--quota={options.quota_mib}MiB", f"--mix={options.mix}"]
    for name in [options.only] if options.only else PARTS:
        with (
            harness.workspace(options.dir) as directory,
            clusters.dev(options.splitbft, directory, *settings) as cluster,
        ):
            PARTS[name](cluster, options)


if __name__ == "__main__":
    main()
