"""The faults. Each begins on a whole cluster, stays within the budget, and undoes itself."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import network
from disks import DAMAGES
from load import Clients
from machines import DISKS_TO_SPARE, GATEWAYS, REPLICAS, Deployment, kill

# The last outlasts a gateway's timeout, and the time after which a silent channel is closed.
HOLD_SECONDS = (0.5, 1, 2, 2, 4, 4, 8, 25)


@dataclass
class Scene:
    """What a fault acts on, and its own dice."""

    deployment: Deployment
    clients: Clients
    random: Random
    note: Callable[[str], None]
    mortal_replicas: Sequence[int]
    mortal_gateways: Sequence[int]

    def hold(self, serving: Iterable[int] = GATEWAYS) -> None:
        """Let the fault last. These gateways must serve in spite of it."""
        time.sleep(self.random.choice(HOLD_SECONDS))
        self.clients.await_progress(serving)

    def pick(self, replicas: Sequence[int] = REPLICAS) -> int:
        """Any of these replicas."""
        replica = self.random.choice(replicas)
        self.note(f"replica {replica}")
        return replica

    def primary(self) -> int:
        """The primary."""
        return self.pick([self.deployment.primary()])

    def pick_keep(self, replica: int) -> int:
        """The process of any of a replica's keeps."""
        machine = self.deployment.replicas[replica]
        processes = machine.processes()
        name = self.random.choice(sorted(processes.keys() - {machine.name}))
        self.note(name)
        return processes[name]

    def damage(self, replica: int, kind: str) -> None:
        """Damage a replica's disk."""
        what = DAMAGES[kind](self.deployment.disk(replica), self.random)
        self.note(f"replica {replica}, {kind}: {what}")


Fault = Callable[[Scene], None]


def others(chosen: Sequence[int], among: Sequence[int] = REPLICAS) -> list[int]:
    """All but those."""
    return [number for number in among if number not in chosen]


def restart(scene: Scene, replica: int, damage: str | None = None) -> None:
    """Kill a host, and later start and admit it."""
    machine = scene.deployment.replicas[replica]
    kill(machine)
    if damage:
        scene.damage(replica, damage)
    scene.hold()
    machine.start()
    scene.deployment.admit(replica)


def kill_host(scene: Scene, damage: str | None = None) -> None:
    """Restart any host that may be killed."""
    restart(scene, scene.pick(scene.mortal_replicas), damage)


def kill_primary(scene: Scene) -> None:
    """Restart the primary. One that is spared is first paused out of office."""
    while (primary := scene.primary()) not in scene.mortal_replicas:
        pause(scene, [scene.deployment.replicas[primary].pid])
        scene.deployment.await_whole()
    restart(scene, primary)


def kill_keep(scene: Scene) -> None:
    """Its node starts three fresh ones."""
    replica = scene.pick(scene.mortal_replicas)
    os.kill(scene.pick_keep(replica), signal.SIGKILL)
    scene.hold()
    scene.deployment.admit(replica)


def kill_all(scene: Scene, damaged: int = 0) -> None:
    """Kill every replica at once, and recover from the disks."""
    kill(*scene.deployment.replicas)
    for replica in scene.random.sample(REPLICAS, damaged):
        scene.damage(replica, scene.random.choice(list(DAMAGES)))
    for machine in scene.deployment.replicas:
        machine.start()
    scene.deployment.as_owner("recover")


def kill_gateway(scene: Scene) -> None:
    """Its clients wait for it, and their watches resume."""
    gateway = scene.random.choice(scene.mortal_gateways)
    scene.note(f"gateway {gateway}")
    machine = scene.deployment.gateways[gateway]
    kill(machine)
    scene.hold(others([gateway], GATEWAYS))
    machine.start()


def pause(scene: Scene, pids: Sequence[int], serving: Iterable[int] = GATEWAYS) -> None:
    """Stop these processes for a while."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    scene.hold(serving)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


def pause_host(scene: Scene) -> None:
    """Pause any host."""
    pause(scene, [scene.deployment.replicas[scene.pick()].pid])


def pause_primary(scene: Scene) -> None:
    """It wakes in a view that the others have left."""
    pause(scene, [scene.deployment.replicas[scene.primary()].pid])


def pause_keep(scene: Scene) -> None:
    """Its host goes on sending heartbeats. Half the time that is the primary."""
    replica = scene.random.choice([scene.pick, scene.primary])()
    pause(scene, [scene.pick_keep(replica)])


def pause_gateway(scene: Scene) -> None:
    """It wakes with answers that are out of date."""
    gateway = scene.random.choice(GATEWAYS)
    scene.note(f"gateway {gateway}")
    pause(scene, [scene.deployment.gateways[gateway].pid], others([gateway], GATEWAYS))


def partition(scene: Scene, routes: list[str], serving: Iterable[int] = GATEWAYS) -> None:
    """Drop the packets on these routes for a while."""
    with network.dropping(routes):
        scene.hold(serving)


def isolate_primary(scene: Scene) -> None:
    """The gateways still reach it, so it could give them stale answers."""
    primary = [scene.primary()]
    partition(scene, network.between(primary, others(primary)))


def unplug_replica(scene: Scene) -> None:
    """Nothing reaches it."""
    partition(scene, network.around(scene.pick()))


def cut_link(scene: Scene) -> None:
    """The primary and one backup lose each other, and both reach the rest."""
    primary = [scene.primary()]
    partition(scene, network.between(primary, [scene.pick(others(primary))]))


def split(scene: Scene) -> None:
    """Neither side has a quorum, so no write is due until it heals."""
    side = scene.random.sample(REPLICAS, len(REPLICAS) // 2)
    scene.note(f"replicas {side}")
    partition(scene, network.between(side, others(side)), serving=[])


# These can leave chosen processes alive.
PARTIAL: dict[str, Fault] = {
    "kill a host": kill_host,
    "kill the primary": kill_primary,
    "kill a keep": kill_keep,
    "kill a gateway": kill_gateway,
    "pause a host": pause_host,
    "pause the primary": pause_primary,
    "pause a keep": pause_keep,
    "pause a gateway": pause_gateway,
    "isolate the primary": isolate_primary,
    "unplug a replica": unplug_replica,
    "cut one link": cut_link,
    "split with no quorum": split,
    **{f"disk: {kind}": partial(kill_host, damage=kind) for kind in DAMAGES},
}
TOTAL: dict[str, Fault] = {
    "kill all": kill_all,
    "kill all, and damage disks": partial(kill_all, damaged=DISKS_TO_SPARE),
}
