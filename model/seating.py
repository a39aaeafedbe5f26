"""The owner's part: nine real keeps and three faulty seats, two rosters, and the batches."""

from contextlib import ExitStack
from pathlib import Path

from layouts import (
    VERSION,
    Batch,
    Compartment,
    Input,
    Output,
    listed,
    optional,
    sized,
    u32,
    u64,
)
from primitives import SigningKey, commitment, exchange_public, sha256, wrap
from real_keep import Keep, KeepError
from steps import Trace

SEATS = 4
QUORUM = 3
LANGUAGES = ("rust", "c", "assemblyscript")

OWNER = SigningKey("owner")
SECRET = sha256(b"secret")
POLICY = b"{}"
FAULTY_KEYS = {compartment: SigningKey(compartment.name) for compartment in Compartment}


class Seating:
    """Both rosters seat the same keys, so only their hashes keep the epochs' votes apart."""

    def __init__(self, splitbft: Path, trace: Trace, rotation: int, cleanup: ExitStack) -> None:
        # The three faulty seats are on three different replicas.
        self.faulty = {it: (trace.faulty + it) % SEATS for it in Compartment}
        self.keeps: dict[tuple[Compartment, int], Keep] = {}
        for compartment in Compartment:
            for index, seat in enumerate(self.correct(compartment)):
                keep = Keep(splitbft, compartment, LANGUAGES[(index + rotation) % len(LANGUAGES)])
                cleanup.callback(keep.close)
                self.keeps[compartment, seat] = keep

        genesis = self._roster(trace.bounds.interval, None)
        genesis_hash = sha256(b"splitbft roster", genesis)
        self.rosters = (genesis, self._roster(trace.bounds.interval, genesis_hash))
        self.hashes = (genesis_hash, sha256(b"splitbft roster", self.rosters[1]))
        second = self._replace() if trace.bounds.later_slots else Batch(stamp=2)
        self.batches = {1: Batch(stamp=1), 2: second, 3: Batch(stamp=0)}
        self._seat_all()

    def correct(self, compartment: Compartment) -> list[int]:
        """The seats of the model's keeps 0, 1 and 2."""
        return [seat for seat in range(SEATS) if seat != self.faulty[compartment]]

    def key(self, compartment: Compartment, seat: int) -> bytes:
        """The public key that holds a seat."""
        keep = self.keeps.get((compartment, seat))
        return keep.key if keep else FAULTY_KEYS[compartment].public

    def _member(self, seat: int) -> bytes:
        holders = [self.key(compartment, seat) + listed([]) for compartment in Compartment]
        keep = self.keeps.get((Compartment.EXECUTION, seat))
        exchange_key = keep.exchange_key if keep else exchange_public(sha256(b"faulty"))
        return b"".join(holders) + exchange_key

    def _roster(self, interval: int, predecessor: bytes | None) -> bytes:
        fields = {
            "version": VERSION,
            "cluster": optional(predecessor),
            "predecessor": predecessor or bytes(32),
            "epoch": u64(1 if predecessor else 0),
            "recoveries": u32(0),
            "kept": optional(None),
            "behaviour": u32(1),
            "secret_generation": u32(0),
            "secret_commitment": commitment(SECRET),
            "policy": sha256(POLICY),
            "checkpoint_interval": u32(interval),
            "quota": u64(1 << 20),
            "root_principal": SigningKey("root").public,
            "owner_threshold": b"\1",
            "owners": listed([OWNER.public]),
            "members": listed([self._member(seat) for seat in range(SEATS)]),
        }
        return b"".join(fields.values())

    def _replace(self) -> Batch:
        approval = b"\0" + OWNER.sign(b"splitbft approval" + VERSION + self.hashes[1])
        decision = self.rosters[1] + sized(POLICY) + listed([approval])
        return Batch(2, (b"splitbft replace" + decision,))

    def _seat_all(self) -> None:
        for (compartment, _), keep in self.keeps.items():
            if compartment is Compartment.EXECUTION:
                wrapped = wrap(SECRET, keep.exchange_key, self.hashes[0])
                tag, _ = keep.ask(Input.PROVISION, self.rosters[0] + wrapped)
            else:
                tag, _ = keep.ask(Input.ROSTER, self.rosters[0])
            if tag is not Output.ACCEPTED:
                raise KeepError(f"{keep.name} refuses its seat in the genesis roster")
