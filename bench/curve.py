"""Latency against offered rate, in an open loop, so that queueing shows."""

from pathlib import Path

from clusters import Cluster, Load, Sample
from report import figure, print_table
from rounds import fill_history, measure
from setting import Setting

# Of each side's saturated rate. The last is more than it can bear.
SHARES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1.2)
# These saturate each side, and then cap what an open loop has under way.
OUR_LOAD = Load(8192)
ETCD_LOAD = Load(2048)


def offers(cluster: Cluster, load: Load, seconds: float) -> list[tuple[Cluster, Load]]:
    """Open loops from nearly idle to overloaded."""
    most = measure(cluster, load, seconds).ops_per_second
    return [(cluster, load._replace(rate=max(round(most * share), 1))) for share in SHARES]


def latency(setting: Setting, picture: Path) -> None:
    """Print the points, and plot them."""
    curves: dict[str, list[tuple[int, Sample]]] = {}
    with setting.etcd() as members, setting.dev() as dev:
        own = dev.cluster("SplitBFT")
        fill_history(own)
        ours = offers(own, OUR_LOAD, setting.seconds)
        theirs = offers(members.cluster(), ETCD_LOAD, setting.seconds)
        for turn in zip(ours, theirs, strict=True):
            for cluster, load in turn:
                sample = measure(cluster, load, setting.seconds)
                curves.setdefault(cluster.name, []).append((load.rate or 0, sample))
    rows = [["Cluster", "Offered, puts a second", "Answered", "p50, ms", "p99, ms"]]
    for name, points in curves.items():
        rows += [[name, *map(figure, (rate, *sample))] for rate, sample in points]
    method = (
        f"One run for each point. Latency counts from when a put was due. Plotted in {picture}."
    )
    print_table("Latency against offered rate", rows, method)
    # Imported late: no other part needs matplotlib.
    import plot

    plot.latency(curves, picture)
