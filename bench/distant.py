"""Both clusters with their replicas far apart. compare.py runs this in namespaces of its own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import clusters
import delay
import harness
import network
import rounds
from clusters import ETCD_MEMBERS, REPLICAS, BenchError, Dev, Load, Place
from network import ip
from report import figure, print_table, ratio, spread
from rounds import alternate, at_etcds_best, at_our_best, fill_history
from setting import ETCD_PROGRAMS

ROUND_TRIP_MS = 40
DEVICE = "delay"
ROUTING_TABLE = 100
# The lighter loads cannot fill so long a wait.
OUR_IN_FLIGHT = (8192, 16384)
ETCD_IN_FLIGHT = (2048, 4096)


def lay_network() -> None:
    """Route all that replicas send each other through the delay. The clients sit at the router."""
    network.build(range(REPLICAS))
    delay.start(DEVICE, ROUND_TRIP_MS / 2 / 1000)
    ip(f"link set {DEVICE} up txqueuelen 10000")
    ip(f"route add default dev {DEVICE} table {ROUTING_TABLE}")
    for replica in range(REPLICAS):
        ip(f"rule add iif cable{replica} table {ROUTING_TABLE}")
    # A delayed packet comes from a device that does not lead to its source.
    for check in Path("/proc/sys/net/ipv4/conf").glob("*/rp_filter"):
        check.write_text("0")


@contextmanager
def founded(program: Path, folder: Path) -> Iterator[Dev]:
    """A diverse cluster with each node in its namespace, which `dev` cannot start."""
    with ExitStack() as stack:
        for replica in range(REPLICAS):
            name, endpoint = f"replica-{replica}", network.endpoint(replica)
            command = [str(program), "node", f"--dir={folder / name}", f"--listen={endpoint}"]
            serving = clusters.serve([*network.inside(replica), *command], folder / f"{name}.log")
            node = stack.enter_context(serving)
            node.wait_for(lambda line: line.startswith("listening"))
        endpoints = [network.endpoint(replica) for replica in range(REPLICAS)]
        yield Dev(program, clusters.found(program, folder, endpoints), node)


def place(member: int) -> Place:
    """An etcd member shares a namespace with the replica of its number."""
    address = network.address(member)
    return Place(f"{address}:2379", f"{address}:2380", network.inside(member))


def main() -> None:
    """Measure both in turns, saturated and with a lone put."""
    options = harness.parse(rounds.parser(__doc__, seconds=2))
    put, seconds = Load(1), options.seconds
    with harness.workspace(options.dir) as folder, ExitStack() as stack:
        lay_network()
        places = [place(member) for member in range(ETCD_MEMBERS)]
        etcd = stack.enter_context(clusters.etcd(ETCD_PROGRAMS, folder, places)).cluster()
        own = stack.enter_context(founded(options.splitbft, folder)).cluster()
        fill_history(own)
        entrants = [
            at_our_best(own, put, seconds, OUR_IN_FLIGHT),
            at_etcds_best(etcd, put, seconds, ETCD_IN_FLIGHT),
        ]
        saturated = alternate(entrants, options.rounds, seconds)
        lone = alternate([(own, put), (etcd, put)], options.rounds, seconds / 2)
        if min(min(side.p50s) for side in lone) < ROUND_TRIP_MS:
            raise BenchError("a put took less than a round trip, so packets escaped the delay")
    rows = [["", "SplitBFT", "etcd", "Ratio"]]
    for work, (ours, theirs) in {
        "Saturated, puts a second": [side.rates for side in saturated],
        "p99 there, ms": [side.p99s for side in saturated],
        "A lone put's p50, ms": [side.p50s for side in lone],
    }.items():
        rows.append([work, spread(ours), spread(theirs), figure(ratio(ours, theirs))])
    method = (
        f"Rounds: {options.rounds}. Each packet between two replicas is held {ROUND_TRIP_MS // 2} "
        "ms each way, and none between a replica and the client. "
        f"Saturated is {saturated[0].load}, and for etcd {saturated[1].load}."
    )
    print_table(f"A round trip of {ROUND_TRIP_MS} ms between replicas", rows, method)


if __name__ == "__main__":
    main()
