"""One short sample of each workload from the papers that the design draws on."""

import time
from pathlib import Path
from typing import Any

from clusters import BenchError, Dev, Sample
from harness import note
from report import figure, print_table
from rounds import SETTLE_SECONDS, fill_history
from setting import Setting

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
APPLICATIONS = {
    "chain": "blockchain",
    "accounts": "supply-chain/accounts",
    "receivables": "supply-chain/receivables",
    "finance": "supply-chain/finance",
    "securities": "securities",
}
# The first deployment of each also compiles it.
DEPLOY_SECONDS = 600

# Those that leave records behind come last.
SAMPLES = (
    ("SplitBFT", "--workload put --clients 1 --in-flight 1"),
    ("SplitBFT", "--workload put --clients 40 --in-flight 40"),
    ("SplitBFT", "--workload put --clients 150 --in-flight 150"),
    ("SplitBFT", "--workload put --clients 40 --in-flight 1600"),
    ("SplitBFT", "--workload put --clients 150 --in-flight 6000"),
    ("Troxy", "--workload mix --read-percent 100 --value-size 256 --clients 8 --in-flight 1024"),
    ("Troxy", "--workload mix --read-percent 99 --value-size 256 --clients 8 --in-flight 1024"),
    ("Treaty", "--workload ycsb --read-percent 80 --in-flight 96"),
    ("Treaty", "--workload ycsb --read-percent 20 --in-flight 96"),
    ("Treaty", "--workload tpcc --warehouses 10 --in-flight 10"),
    ("SplitBFT", "--workload blockchain --clients 40 --in-flight 40"),
    ("SplitBFT", "--workload blockchain --clients 40 --in-flight 1600"),
    ("CONFIDE", "--workload supply-chain --in-flight 64"),
    ("CONFIDE", "--workload securities --in-flight 256"),
)


def deploy(dev: Dev) -> None:
    """The applications that the workloads call."""
    note("Deploying the examples")
    for name, folder in APPLICATIONS.items():
        dev.ask("app", "deploy", name, str(EXAMPLES / folder), timeout=DEPLOY_SECONDS)
    dev.ask("principal", "grant", "app/finance", "--call=accounts", "--call=receivables")


def conflicts(report: dict[str, Any]) -> str:
    """What contention cost, for the workloads that count it."""
    if "conflict_rate" in report:
        return f"{report['conflict_rate']:.1%} of reads ordered"
    if "retries" in report:
        return f"{report['retries'] / report['operations']:.2f} retries each"
    return ""


def papers(setting: Setting) -> None:
    """Run them all on one cluster. One that fails is left out of the table, and fails the part."""
    rows = [["Paper", "`splitbft bench`", "Operations a second", "p50, ms", "p99, ms", "Conflicts"]]
    failures = []
    with setting.dev() as dev:
        deploy(dev)
        cluster = dev.cluster()
        fill_history(cluster)
        for paper, flags in SAMPLES:
            note(f"  {flags}")
            time.sleep(SETTLE_SECONDS)
            try:
                report = cluster.run(flags.split(), setting.seconds)
            except BenchError as error:
                failures.append(str(error))
            else:
                rows.append(
                    [paper, f"`{flags}`", *map(figure, Sample.of(report)), conflicts(report)]
                )
    print_table("The papers' workloads", rows, f"One run of {setting.seconds:g} s each.")
    if failures:
        raise BenchError("\n".join(failures))
