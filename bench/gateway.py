"""Compare the gateway's puts with etcd's, by the same etcd client program, in one run."""

import clusters
import harness
from clusters import Cluster
from compare import ETCD_LOADS, OWN_CLIENT, Goal, compare, parse_options
from harness import TARGET


def main() -> None:
    """Run the comparison. A missed target is reported; only an error fails."""
    options = parse_options(__doc__)
    with (
        harness.workspace(options.dir) as directory,
        clusters.etcd(TARGET / "bench", directory) as etcd,
        clusters.dev(options.splitbft, directory) as dev,
    ):
        load = [str(TARGET / "bench" / "etcd-load"), f"--endpoints={dev.ask('status')['gateway']}"]
        gateway = Cluster("gateway", load, dev.check, dev.await_level)
        goal = Goal(ETCD_LOADS, 1, OWN_CLIENT.most_latency)
        compare(etcd, gateway, goal, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
