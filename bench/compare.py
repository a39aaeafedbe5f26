"""Measure SplitBFT against its speed targets, beside etcd, on this machine and in one run."""

import argparse
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

import clusters
import costs
import curve
import harness
import lifetime
import papers
import rates
import rounds
import sizes
from clusters import BenchError
from harness import TARGET, note
from report import Row, print_targets
from setting import ETCD_PROGRAMS, Setting

BENCH = Path(__file__).resolve().parent
SECONDS = 2
MOST_DISTANT_ROUNDS = 3
# These need no root, cannot change this machine's network, and leave no process behind.
UNSHARE = "unshare --map-root-user --net --mount --pid --fork --mount-proc --kill-child"

# A part yields rows of the table of targets, or prints tables of its own.
Part = Callable[[Setting], Iterable[Row] | None]


def distance(setting: Setting) -> None:
    """Run distant.py in namespaces of its own, on the network that the torture test lays."""
    command = [*UNSHARE.split(), sys.executable, str(BENCH / "distant.py")]
    command += [f"--splitbft={setting.program}", f"--dir={setting.directory}"]
    command += [
        f"--rounds={min(setting.rounds, MOST_DISTANT_ROUNDS)}",
        f"--seconds={setting.seconds}",
    ]
    environment = os.environ | {"PYTHONPATH": str(BENCH.parent / "torture")}
    if subprocess.run(command, env=environment, check=False).returncode != 0:
        raise BenchError("the run in network namespaces failed, as it says above")


def parts(plot: Path) -> dict[str, Part]:
    """Every part, in the order of a whole run."""
    return {
        "puts": rates.puts,
        "large": rates.large_puts,
        "reads": rates.reads,
        "unsplit": rates.splitting,
        "keys": rates.many_keys,
        "failover": lifetime.failover,
        "idle": lifetime.idle,
        "start": lifetime.start,
        "curve": lambda setting: curve.latency(setting, plot),
        "costs": costs.costs,
        "distance": distance,
        "papers": papers.papers,
        "sizes": sizes.sizes,
    }


def run(chosen: dict[str, Part], setting: Setting) -> list[str]:
    """Run each part and print its rows, whatever became of the others. Names those that failed."""
    table, failed = [], []
    for name, part in chosen.items():
        note(f"\nPart: {name}")
        rows, began = [], time.monotonic()
        try:
            for row in part(setting) or ():
                rows.append(row)
        except (BenchError, OSError, subprocess.TimeoutExpired) as error:
            note(f"error: {error}")
            failed.append(name)
        except Exception:  # A mistake in one part must not cost a long run the others.
            traceback.print_exc()
            failed.append(name)
        if rows:
            print_targets(f"Targets: {name}", rows)
        table.append(rows)
        note(f"\nPart {name} took {time.monotonic() - began:.0f} s")
    if sum(map(bool, table)) > 1:
        print_targets("Targets", [row for rows in table for row in rows])
    return failed


def parse_options() -> argparse.Namespace:
    """Read the command line. `only` becomes the parts themselves."""
    plot = TARGET / "bench" / "latency.svg"
    names = list(parts(plot))
    parser = rounds.parser(__doc__, SECONDS)
    parser.add_argument(
        "--only", metavar="PART[,PART]", default=", ".join(names), help="the parts to run"
    )
    parser.add_argument("--plot", type=Path, default=plot, help="the file for the curve's plot")
    options = harness.parse(parser)
    asked = [name.strip() for name in options.only.split(",")]
    if unknown := [name for name in asked if name not in names]:
        parser.error(f"--only has no part `{unknown[0]}`: choose from {', '.join(names)}")
    if options.plot.suffix not in (".svg", ".png") or not options.plot.parent.is_dir():
        parser.error("--plot must name an .svg or .png file in a folder that exists")
    for program in options.splitbft, ETCD_PROGRAMS / "etcd", ETCD_PROGRAMS / "etcd-load":
        if not program.is_file():
            parser.error(f"{program} is missing. `make bench` builds it")
    options.only = {name: parts(options.plot)[name] for name in asked}
    return options


def main() -> None:
    """Run the comparison. A missed target is reported; only an error fails."""
    options = parse_options()
    with harness.workspace(options.dir) as directory:
        version = clusters.output_of([str(ETCD_PROGRAMS / "etcd"), "--version"]).split()[2]
        print(
            f"{clusters.REPLICAS} diverse replicas without a TEE, beside {clusters.ETCD_MEMBERS} "
            f"members of etcd {version} without TLS. Both sync to one disk, and share "
            f"{os.cpu_count()} cores with their load.\nFigures are medians, with the range in "
            f"brackets. Rounds: {options.rounds}, of {options.seconds:g} s when saturated.",
            flush=True,
        )
        setting = Setting(options.splitbft, directory.resolve(), options.rounds, options.seconds)
        failed = run(options.only, setting)
    if failed:
        sys.exit(f"error: some parts failed. Run them again with --only {','.join(failed)}")


if __name__ == "__main__":
    main()
