"""Where a put's CPU time goes, and how often a put crosses into and out of a keep."""

import resource
from collections import Counter, defaultdict
from typing import NamedTuple

from clusters import REPLICAS, Dev, Load, metrics, output_of
from processes import KINDS, descendants, exact_cpu_seconds, private_figures
from report import figure, print_table
from rounds import fill_history
from setting import Setting

LOADS = {"Saturated": Load(8192), "Lone": Load(1)}
# Long enough that connecting, and deleting the keys, are a small part of a run.
LENGTH_IN_ROUNDS = 2.5
COMPARTMENTS = KINDS[1:]
CROSSINGS = ("Frames in", "Runs of frames in", "The keep's reads", "The keep's writes")


class Layout(NamedTuple):
    """A cluster's processes by kind, with Executions by language, and its nodes' addresses."""

    pids: dict[str, list[int]]
    addresses: list[str]


class Cost(NamedTuple):
    """What one put costs the whole cluster."""

    seconds: dict[str, float]
    # By compartment, and one of CROSSINGS.
    crossings: dict[tuple[str, str], float]
    batches: float


def layout_of(dev: Dev) -> Layout:
    """Find every node and keep."""
    replicas = dev.ask("status")["replicas"]
    pids = defaultdict(list)
    for replica in replicas:
        pids["node"].append(replica["pid"])
        for keep in descendants(replica["pid"]):
            compartment, language = keep.words[-2:]
            kind = f"{compartment}, {language}" if compartment == "execution" else compartment
            pids[kind].append(keep.pid)
    in_order = sorted(pids, key=lambda kind: KINDS.index(kind.partition(",")[0]))
    return Layout({kind: pids[kind] for kind in in_order}, [it["address"] for it in replicas])


def cpu_so_far(layout: Layout) -> dict[str, float]:
    """Seconds by kind."""
    return {kind: sum(map(exact_cpu_seconds, pids)) for kind, pids in layout.pids.items()}


def crossings_so_far(layout: Layout) -> Counter[tuple[str, str]]:
    """By the nodes' counters, and by the kernel's count of each keep's system calls."""
    frames, runs, reads, writes = CROSSINGS
    counts: Counter[tuple[str, str]] = Counter()
    for counters in map(metrics, layout.addresses):
        for compartment in COMPARTMENTS:
            for crossing, name in (frames, "inputs"), (runs, "writes"):
                series = f'splitbft_node_keep_{name}_total{{compartment="{compartment}"}}'
                counts[compartment, crossing] += int(counters[series])
    for kind, pids in layout.pids.items():
        if (compartment := kind.partition(",")[0]) in COMPARTMENTS:
            for calls in (private_figures(pid, "io") for pid in pids):
                counts[compartment, reads] += calls["syscr"]
                counts[compartment, writes] += calls["syscw"]
    return counts


def children_seconds() -> float:
    """The CPU time of every command that has ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(dev: Dev, layout: Layout, load: Load, seconds: float) -> Cost:
    """Divide all that one run causes by its puts, those of its warm-up too."""

    def height() -> float:
        return metrics(layout.addresses[0])["splitbft_node_executed"]

    revision, first_height, crossings = dev.revision(), height(), crossings_so_far(layout)
    before = {"client": children_seconds(), **cpu_so_far(layout)}
    output_of(dev.command("bench", *load.flags(), f"--seconds={seconds}"), seconds + 60)
    client = children_seconds()
    dev.await_level()
    after = {"client": client, **cpu_so_far(layout)}
    crossed, batches = crossings_so_far(layout), height() - first_height
    puts = dev.revision() - revision
    dev.check()
    return Cost(
        {kind: (after[kind] - before[kind]) / puts for kind in after},
        {key: (crossed[key] - crossings[key]) / puts for key in crossed},
        batches / puts,
    )


def print_cpu(layout: Layout, costs: dict[str, Cost]) -> None:
    """A row for each kind of process."""
    counts = {"client": 1, **{kind: len(pids) for kind, pids in layout.pids.items()}}
    columns = [f"{name}, {whose}" for name in costs for whose in ("each", "together")]
    rows = [["Process", "How many", *columns]]
    for kind, count in counts.items():
        spent = [
            1e6 * cost.seconds[kind] / among for cost in costs.values() for among in (count, 1)
        ]
        rows.append([kind, str(count), *map(figure, spent)])
    totals = [figure(1e6 * sum(cost.seconds.values())) for cost in costs.values()]
    rows.append(["all", str(sum(counts.values())), *(it for sum_ in totals for it in ("", sum_))])
    method = f"One run each, in user and kernel mode. Saturated is {LOADS['Saturated']}."
    print_table("Microseconds of CPU for a put", rows, method)


def print_crossings(costs: dict[str, Cost]) -> None:
    """A row for each load and compartment."""
    rows = [["Load", "Compartment", *CROSSINGS]]
    for name, cost in costs.items():
        for label, among in *((it, [it]) for it in COMPARTMENTS), ("all three", COMPARTMENTS):
            counts = [sum(cost.crossings[it, crossing] for it in among) for crossing in CROSSINGS]
            rows.append([name, label, *(figure(count / REPLICAS) for count in counts)])
    batch = figure(1 / costs["Saturated"].batches)
    method = f"The mean over the replicas. A saturated batch held {batch} puts."
    print_table("Crossings for a put, at one replica", rows, method)


def costs(setting: Setting) -> None:
    """Measure a saturated run and a lone one, and print both tables."""
    with setting.dev() as dev:
        fill_history(dev.cluster())
        layout, seconds = layout_of(dev), LENGTH_IN_ROUNDS * setting.seconds
        found = {name: cost_of(dev, layout, load, seconds) for name, load in LOADS.items()}
    print_cpu(layout, found)
    print_crossings(found)
