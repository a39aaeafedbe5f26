"""Rate and latency as the cluster grows."""

from clusters import Load
from report import figure, print_table
from rounds import fill_history, measure
from setting import Setting

# The least size for one to five faults, with a load that saturates it. Answers come a batch at a
# time, so a slower cluster gets less in flight, or a run would hold too few batches to count.
SATURATED = {4: Load(8192), 7: Load(4096), 10: Load(4096), 13: Load(2048), 16: Load(2048)}
# Filling the histories takes most of the time, which leaves enough for one long run of each.
LENGTH_IN_ROUNDS = 2


def sizes(setting: Setting) -> None:
    """Measure one size after another. Should one fail, those before it are still printed."""
    seconds = LENGTH_IN_ROUNDS * setting.seconds
    rows = [["Replicas", "Saturated, puts a second", "At", "A lone put's p50, ms"]]
    try:
        for replicas, load in SATURATED.items():
            with setting.dev(f"--replicas={replicas}") as dev:
                cluster = dev.cluster(f"{replicas} replicas")
                fill_history(cluster, load)
                rate = measure(cluster, load, seconds).ops_per_second
                lone = measure(cluster, Load(1), setting.seconds).p50_ms
            rows.append([str(replicas), figure(rate), str(load), figure(lone)])
    finally:
        method = f"One run each, of {seconds:g} s when saturated. All replicas share the cores."
        print_table("Cluster sizes", rows, method)
