"""A network namespace for each replica. Ours routes between them, and so can drop their packets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from clusters import BenchError, output_of

PORT = 7400


def ip(line: str) -> str:
    """Run one command of iproute2."""
    return output_of(["ip", *line.split()])


def address(replica: int) -> str:
    """Where a replica is."""
    return f"10.77.{replica}.2"


def endpoint(replica: int) -> str:
    """Where its node listens."""
    return f"{address(replica)}:{PORT}"


def inside(replica: int) -> list[str]:
    """What to put before a command, to run it in a replica's namespace."""
    return ["nsenter", f"--net=/run/netns/replica{replica}"]


def build(replicas: Iterable[int]) -> None:
    """Lay a cable to each replica."""
    if ip("link show up"):
        raise BenchError("this network is in use, and the faults need a namespace of their own")
    output_of(["mount", "-t", "tmpfs", "none", "/run"])
    ip("link set lo up")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    for replica in replicas:
        name, cable, router = f"replica{replica}", f"cable{replica}", f"10.77.{replica}.1"
        ip(f"netns add {name}")
        ip(f"link add {cable} type veth peer name eth0 netns {name}")
        ip(f"address add {router}/24 dev {cable}")
        ip(f"link set {cable} up")
        for line in (
            f"address add {address(replica)}/24 dev eth0",
            "link set lo up",
            "link set eth0 up",
            f"route add default via {router}",
        ):
            output_of([*inside(replica), "ip", *line.split()])


def between(these: Iterable[int], those: Iterable[int]) -> list[str]:
    """The routes between two groups of replicas, both ways."""
    pairs = [(address(this), address(that)) for that in those for this in these]
    return [f"from {a} to {b}" for pair in pairs for a, b in (pair, pair[::-1])]


def around(replica: int) -> list[str]:
    """The routes between a replica and all else, gateways included."""
    return [f"from {address(replica)}", f"to {address(replica)}"]


@contextmanager
def dropping(routes: list[str]) -> Iterator[None]:
    """Packets on these routes vanish, and no connection is closed."""
    for route in routes:
        ip(f"rule add {route} blackhole")
    yield
    for route in routes:
        ip(f"rule delete {route} blackhole")
