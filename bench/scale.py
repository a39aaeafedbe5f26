"""Measure CPU time and peak memory at one size and at ten times it. Fails if either outgrows it."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import clusters
import harness
from clusters import BenchError, Dev
from endurance import FILLERS, PATIENCE_SECONDS, PUTS_PER_TXN
from harness import MIB, note, wait_until
from processes import descendants

FACTOR = 10
# Linear work gives 10, n log n about 12, and quadratic work 100.
MOST_GROWTH = 15
# The kernel counts a running process's time in ticks, and less than a few of them is noise.
LEAST_SECONDS = 0.05
DELETES_AT_ONCE = 10_000
PATIENCE = f"--timeout={PATIENCE_SECONDS}"


class Cost(NamedTuple):
    """The CPU seconds of some processes in all, and the peak resident MiB of the largest."""

    seconds: float
    mib: float


def total(costs: Sequence[Cost]) -> Cost:
    """Time adds up, and memory does not."""
    return Cost(sum(it.seconds for it in costs), max(it.mib for it in costs))


def servers() -> dict[int, Cost]:
    """What each running descendant of this process has cost so far."""
    found = {}
    for child in descendants(os.getpid()):
        peak = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2].split()
        found[child.pid] = Cost(child.cpu_seconds, int(peak[0]) / 1024 if peak else 0)
    return found


class Meter:
    """The cost of each job, to its commands and to the cluster."""

    def __init__(self) -> None:
        self.costs: dict[tuple[str, str], Cost] = {}
        self.commands: list[Cost] = []

    @contextmanager
    def job(self, name: str) -> Iterator[None]:
        """Measure what happens inside. No server may end meanwhile."""
        note(f"  {name}")
        self.commands = []
        before = servers()
        for pid in before:
            # This resets its peak memory.
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        yield
        after = servers()
        if before.keys() - after.keys():
            raise BenchError(f"a node or a keep ended during `{name}`")
        spent = [
            Cost(cost.seconds - before.get(pid, Cost(0, 0)).seconds, cost.mib)
            for pid, cost in after.items()
        ]
        for payer, costs in ("commands", self.commands), ("cluster", spent):
            if costs:
                self.costs[name, payer] = total(costs)

    def run(self, command: Sequence[str], stdin: str = "") -> Iterator[bytes]:
        """Run a command that must succeed, and give its lines.

        A child's peak memory starts from its parent's, so a long output must not be held here.
        """
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
            source.write(stdin.encode())
            source.seek(0)
            process = subprocess.Popen(command, stdin=source, stdout=output, stderr=subprocess.PIPE)
            with process:
                errors = process.stderr.read().decode() if process.stderr else ""
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                raise BenchError(f"`{' '.join(command)}` exited {process.returncode}:\n{errors}")
            self.commands.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
            output.seek(0)
            yield from output

    def ask(self, command: Sequence[str], field: str, stdin: str = "") -> int:
        """One number from a command's JSON."""
        return int(json.loads(b"".join(self.run(command, stdin)))[field])


def settle(cluster: Dev) -> None:
    """Wait until every replica is ready at one height and stays there, so that all work counts."""
    last: set[int | None] = set()

    def is_quiet() -> bool:
        nonlocal last
        replicas = cluster.ask("status", PATIENCE, timeout=PATIENCE_SECONDS)["replicas"]
        earlier, last = last, {it["executed"] if it.get("ready") else None for it in replicas}
        return earlier == last and len(last) == 1 and None not in last

    wait_until("the cluster is quiet", is_quiet, 5 * PATIENCE_SECONDS)


def expect(what: str, found: int, due: int) -> None:
    """A job that did less than all would look cheap."""
    if found != due:
        raise BenchError(f"{found:,} keys were {what}, and not {due:,}")


def measure(options: argparse.Namespace, directory: Path, blocks: int) -> Meter:
    """Run every job on a cluster of its own, with this many transactions of new keys."""
    meter, keys, program = Meter(), blocks * PUTS_PER_TXN, str(options.splitbft)
    backup, value = str(directory / "backup"), "x" * options.value_size
    note(f"{keys:,} keys")
    with ExitStack() as stack:
        cluster = stack.enter_context(
            clusters.dev(options.splitbft, directory, "--no-gateway", f"--mix={options.mix}")
        )

        def command(*arguments: str) -> list[str]:
            return cluster.command(*arguments, PATIENCE)

        def put(block: int) -> None:
            puts = "".join(f"put {block:07}/{key:03} {value}\n" for key in range(PUTS_PER_TXN))
            meter.ask(command("txn"), "revision", f"\n{puts}")

        with meter.job("load"), ThreadPoolExecutor(FILLERS) as pool:
            list(pool.map(put, range(blocks)))
            settle(cluster)
        listing = command("get", "", "--prefix")
        with meter.job("list"):
            lines = meter.run([word for word in listing if word != "--json"])
            expect("listed", sum(1 for _ in lines) // 2, keys)
        with meter.job("ledger export"):
            list(meter.run(command("ledger", "export", str(directory / "export"))))
        with meter.job("backup"):
            list(meter.run(command("backup", backup)))

        settle(cluster)
        _, disk = cluster.stop_a_backup(signal.SIGTERM)
        with meter.job("ledger audit"):
            leaves = meter.ask(command("ledger", "audit", str(disk)), "leaves")
        note(f"    {leaves:,} leaves")
        del meter.costs["ledger audit", "cluster"]
        with meter.job("restart and import"):
            node = [program, "node", f"--dir={disk}"]
            stack.enter_context(clusters.serve(node, directory / "restarted.log"))
            settle(cluster)

        with meter.job("delete and compact"):
            some, deleted = command("del", "", "--prefix", f"--limit={DELETES_AT_ONCE}"), 0
            while count := meter.ask(some, "deleted"):
                deleted += count
            expect("deleted", deleted, keys)
            meter.ask(command("compact"), "revision")
            settle(cluster)

    restored = directory / "restored"
    restored.mkdir()
    with meter.job("restore"):
        list(meter.run(command("backup", "restore", backup, f"--dir={restored / 'splitbft'}")))
    with ExitStack() as stack:
        with meter.job("start the restored"):
            cluster = stack.enter_context(clusters.dev(options.splitbft, restored, "--no-gateway"))
            settle(cluster)
        counting = command("get", "", "--prefix", "--count-only")
        expect("restored", meter.ask(counting, "count"), keys)
    return meter


def report(usual: Meter, large: Meter) -> list[str]:
    """Print both sizes side by side. Returns what grew too fast."""
    rows = [["Job", "Of", "CPU s", f"At {FACTOR}x", "Ratio", "Peak MiB", f"At {FACTOR}x", "Ratio"]]
    faults = []
    for (job, payer), small in usual.costs.items():
        big = large.costs[job, payer]
        time, memory = big.seconds / max(small.seconds, LEAST_SECONDS), big.mib / small.mib
        times = [f"{small.seconds:.2f}", f"{big.seconds:.2f}", f"{time:.1f}"]
        rows.append([job, payer, *times, f"{small.mib:.0f}", f"{big.mib:.0f}", f"{memory:.1f}"])
        faults += [
            f"{job}: the {what} of the {payer} grew {ratio:.1f} times"
            for what, ratio in (("CPU time", time), ("memory", memory))
            if ratio > MOST_GROWTH
        ]
    harness.print_rows(rows)
    print(f"\nTarget: no ratio above {MOST_GROWTH}, {harness.verdict(not faults)}")
    return faults


def main() -> None:
    """Measure both sizes, and judge the ratios."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--keys", type=int, default=12_800, help="the usual size")
    parser.add_argument("--value-size", type=int, default=512, help="bytes in each value")
    parser.add_argument("--mix", default="diverse", help="the compartments' languages")
    options = harness.parse(parser)
    if options.keys < PUTS_PER_TXN or not 1 <= options.value_size <= 8192:
        parser.error(f"--keys must be at least {PUTS_PER_TXN}, and --value-size from 1 to 8,192")
    blocks, meters = options.keys // PUTS_PER_TXN, []
    for size in blocks, FACTOR * blocks:
        with harness.workspace(options.dir) as directory:
            meters.append(measure(options, directory, size))
    keys = blocks * PUTS_PER_TXN
    print(
        f"{keys:,} values of {options.value_size:,} bytes, {keys * options.value_size / MIB:.1f} "
        f"MiB in all, and {FACTOR} times as many, on {clusters.REPLICAS} replicas."
    )
    sys.exit("\n".join(report(*meters)) or None)


if __name__ == "__main__":
    main()
