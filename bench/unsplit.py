"""A cluster of the same protocol unsplit: each replica is one native process, from unsplit/."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clusters import REPLICAS, BenchError, Cluster, Dev, Server, found, serve
from processes import KINDS

LISTENING = "listening on "


def address_of(server: Server) -> str:
    """Wait until a replica listens, and return where."""
    server.wait_for(lambda line: line.startswith(LISTENING))
    return next(it for it in server.lines() if it.startswith(LISTENING)).removeprefix(LISTENING)


def allowing(replica: Path) -> str:
    """The settings that allow the replica's program as each module."""
    measurement = hashlib.sha256(replica.read_bytes()).hexdigest()
    modules = (
        f'[[module]]\ncompartment = "{kind}"\nsource = "{measurement}"\nlanguage = "rust"'
        for kind in KINDS[1:]
    )
    return "\n".join(['mix = "rust"', *modules])


@contextmanager
def cluster(program: Path, directory: Path) -> Iterator[Cluster]:
    """Have `program` found a cluster on four of the `splitbft-unsplit` beside it."""
    replica = program.absolute().with_name("splitbft-unsplit")
    if not replica.is_file():
        raise BenchError(f"{replica} is missing. `make bench` builds it")
    home = directory / "unsplit"
    home.mkdir()
    with ExitStack() as stack:
        servers = []
        for name in (f"unsplit-{index}" for index in range(REPLICAS)):
            command = [str(replica), f"--dir={home / name}", "--listen=127.0.0.1:0"]
            servers.append(stack.enter_context(serve(command, home / f"{name}.log")))
        client = found(program, home, list(map(address_of, servers)), allowing(replica))
        # Its client commands are those of `dev`.
        founded = Dev(program, client, servers[0]).cluster("unsplit")

        def check() -> None:
            for server in servers:
                server.check()
            founded.check()

        yield founded._replace(check=check)
