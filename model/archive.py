"""All that the real keeps have signed, and the certificates that hostile hosts can make of it."""

import random
from collections import defaultdict

from layouts import VERSION, Certificate, Checkpoint, Claim, Kind, Reader, Report, Signer
from primitives import verifies
from seating import FAULTY_KEYS, QUORUM, SEATS, Seating

UNSIGNED_CHECKPOINT = Reader(VERSION + bytes(121)).checkpoint()


class FaultError(Exception):
    """A real keep did what no correct one does, whatever the model says."""


class Archive:
    """It keeps its own count, so a model that miscounts votes departs from the real keeps."""

    def __init__(self, seating: Seating, dice: random.Random) -> None:
        self.seating = seating
        self.dice = dice
        self.votes: dict[tuple[Kind, int, Claim], dict[int, Signer]] = defaultdict(dict)
        self.view_changes: dict[int, list[tuple[Report, Signer]]] = defaultdict(list)
        self.checkpoints: dict[tuple[int, int], Checkpoint] = {}
        self.records: dict[int, bytes] = {}

    def add_vote(self, kind: Kind, epoch: int, seat: int, claim: Claim, signer: Signer) -> None:
        """Keep the vote that the keep in this seat gave."""
        statement = claim.statement(kind, self.seating.hashes[epoch], seat)
        key = self.seating.key(kind.signer(), seat)
        if signer.seat != seat or not verifies(key, statement, signer.signature):
            raise FaultError(f"its {kind.name} vote does not verify in epoch {epoch}")
        self.votes[kind, epoch, claim][seat] = signer

    def add_record(self, height: int, record: bytes) -> None:
        """The safety property, on the real Executions."""
        if self.records.setdefault(height, record) != record:
            raise FaultError(f"two Executions' records differ at height {height}")

    def checkpoint(self, epoch: int, slot: int) -> Checkpoint:
        """The one that a real Execution signed there, or a made-up one."""
        return self.checkpoints.get((epoch, slot), UNSIGNED_CHECKPOINT)

    def forge(self, kind: Kind, epoch: int, seat: int, claim: Claim) -> Signer:
        """Sign with the faulty key, which is good only for the faulty seat."""
        statement = claim.statement(kind, self.seating.hashes[epoch], seat)
        return Signer(seat, FAULTY_KEYS[kind.signer()].sign(statement))

    def vote(self, kind: Kind, epoch: int, seat: int, claim: Claim) -> Signer:
        """That seat's real vote, or else a forgery."""
        return self.votes[kind, epoch, claim].get(seat) or self.forge(kind, epoch, seat, claim)

    def certificates(self, kind: Kind, epoch: int, claim: Claim) -> list[Certificate]:
        """A valid one. Or, if votes are lacking, a short one, one that counts a seat again (the
        primary's, if it voted), and last one filled up with forgeries."""
        seats = sorted([*self.votes[kind, epoch, claim], self.seating.faulty[kind.signer()]])
        lacking = QUORUM - len(seats)
        if lacking <= 0:
            choices = [self.dice.sample(seats, QUORUM)]
        else:
            again = claim.view % SEATS if claim.view % SEATS in seats else seats[0]
            others = [seat for seat in range(SEATS) if seat not in seats]
            choices = [seats, seats + [again] * lacking, seats + others[:lacking]]
        return [
            Certificate(claim, [self.vote(kind, epoch, seat, claim) for seat in sorted(choice)])
            for choice in choices
        ]
