"""Which fault comes when, and who is spared."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from faults import PARTIAL, TOTAL, Scene, others
from harness import note
from load import Clients
from machines import GATEWAYS, REPLICAS, Deployment

# One for each language. Replica 0 stays mortal, since it is the first primary of every epoch.
SPARED_REPLICAS = (1, 2, 3)
SPARED_GATEWAYS = (0,)
OPENING_SHARE = 1 / 5
MOST_CALM_SECONDS = 4


def deal(names: Sequence[str], random: Random) -> Iterator[str]:
    """Shuffled decks, so that every fault comes before any comes again."""
    while True:
        yield from random.sample(names, len(names))


class Schedule:
    """Runs faults one after another, and requires the cluster to come back from each."""

    def __init__(self, deployment: Deployment, clients: Clients, seed: int):
        self.deployment, self.clients, self.seed = deployment, clients, seed
        self.start = time.monotonic()
        self.counts: Counter[str] = Counter()
        # The longest time from each kind of fault's undoing to a whole cluster that serves.
        self.slowest: dict[str, float] = {}

    def elapsed(self) -> float:
        """Seconds since the start."""
        return time.monotonic() - self.start

    def note(self, line: str) -> None:
        """Show a step, and keep it as evidence."""
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {self.elapsed():6.1f} s  {line}"
        note(line)
        with (self.deployment.logs / "faults.log").open("a") as log:
            print(line, file=log)

    def inflict(self, name: str, dice: str, is_sparing: bool) -> None:
        """One fault, from a whole cluster to a whole cluster."""
        scene = Scene(
            self.deployment,
            self.clients,
            Random(f"{self.seed} {dice}"),
            lambda detail: self.note(f"  {detail}"),
            others(SPARED_REPLICAS if is_sparing else (), REPLICAS),
            others(SPARED_GATEWAYS if is_sparing else (), GATEWAYS),
        )
        time.sleep(scene.random.uniform(0, MOST_CALM_SECONDS))
        self.note(name)
        (PARTIAL | TOTAL)[name](scene)
        undone = self.elapsed()
        self.clients.await_progress()
        self.deployment.await_whole()
        self.counts[name] += 1
        self.slowest[name] = max(self.slowest.get(name, 0), self.elapsed() - undone)

    def run(self, seconds: float) -> None:
        """First anything may be killed, and every third fault kills all. Then some are spared."""
        partial = deal(list(PARTIAL), Random(f"{self.seed} opening"))
        total = deal(list(TOTAL), Random(f"{self.seed} total"))
        for turn in itertools.count():
            if self.elapsed() > seconds * OPENING_SHARE:
                break
            self.inflict(next(partial if turn % 3 else total), f"opening {turn}", is_sparing=False)
        self.note(f"sparing replicas {list(SPARED_REPLICAS)} and gateways {list(SPARED_GATEWAYS)}")
        for turn, name in enumerate(deal(list(PARTIAL), Random(f"{self.seed} sparing"))):
            if self.elapsed() > seconds:
                break
            self.inflict(name, f"sparing {turn}", is_sparing=True)

    def close(self) -> None:
        """Kill all once more, so that what the clients read at the end comes from the disks."""
        self.inflict("kill all, and damage disks", "closing", is_sparing=False)
