"""The byte layouts of docs/protocol.md that the model's steps need."""

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

from primitives import sha256

T = TypeVar("T")

VERSION = b"\x01\x00"

REFUSALS = (
    *("Malformed", "NotSeated", "Stale", "BadSigner", "BadViewChange"),
    *("WrongView", "NotPrimary", "WrongSlot", "AlreadyVoted", "WrongDigest"),
    *("BadWrap", "Unsupported", "WrongPhase", "BadRecord", "BadRequest"),
)


class Input(IntEnum):
    ROSTER = 2
    STABLE = 3
    PROPOSE = 16
    PRE_PREPARE = 17
    NEW_VIEW = 18
    PREPARED = 32
    TIMEOUT = 33
    PROVISION = 48
    EXECUTE = 49
    IMPORT_BEGIN = 51
    IMPORT_RECORD = 52
    ADVANCE = 53


class Output(IntEnum):
    REFUSED = 0
    ACCEPTED = 1
    VOTED = 3
    STARTED = 16
    VIEW_CHANGE = 32
    EXECUTED = 48
    IMPORTED = 50


class Compartment(IntEnum):
    PREPARATION = 0
    CONFIRMATION = 1
    EXECUTION = 2


class Kind(IntEnum):
    PREPARE = 0
    COMMIT = 1
    CHECKPOINT = 2
    VIEW_CHANGE = 3

    def signer(self) -> Compartment:
        """Who signs this kind."""
        return Compartment.CONFIRMATION if self is Kind.VIEW_CHANGE else Compartment(self.value)


def u32(number: int) -> bytes:
    return struct.pack("<I", number)


def u64(number: int) -> bytes:
    return struct.pack("<Q", number)


def sized(content: bytes) -> bytes:
    return u32(len(content)) + content


def listed(items: Sequence[bytes]) -> bytes:
    return u32(len(items)) + b"".join(items)


def optional(item: bytes | None) -> bytes:
    return b"\0" if item is None else b"\1" + item


class Claim(NamedTuple):
    view: int
    slot: int
    digest: bytes

    def encode(self) -> bytes:
        return u64(self.view) + u64(self.slot) + self.digest

    def statement(self, kind: Kind, roster_hash: bytes, seat: int) -> bytes:
        """What a seat signs (R2)."""
        return b"splitbft" + VERSION + bytes([kind]) + roster_hash + bytes([seat]) + self.encode()


class Signer(NamedTuple):
    seat: int
    signature: bytes

    def encode(self) -> bytes:
        return bytes([self.seat]) + self.signature


class Certificate(NamedTuple):
    claim: Claim
    signers: list[Signer]

    def encode(self) -> bytes:
        return self.claim.encode() + listed([signer.encode() for signer in self.signers])


class Report(NamedTuple):
    """A ViewChange less its signer."""

    view: int
    checkpoint: Certificate | None
    prepared: list[Certificate]

    def claim(self) -> Claim:
        base = self.checkpoint.claim.slot if self.checkpoint else 0
        return Claim(self.view, base, sha256(b"splitbft view change", self._content()))

    def encode(self, signer: Signer) -> bytes:
        return u64(self.view) + self._content() + signer.encode()

    def _content(self) -> bytes:
        checkpoint = optional(self.checkpoint.encode() if self.checkpoint else None)
        return checkpoint + listed([certificate.encode() for certificate in self.prepared])


class Checkpoint(NamedTuple):
    """The heights of a run of records, the roster that follows if any, and the whole encoding."""

    base: int
    head: int
    next: bytes | None
    encoding: bytes

    def claim(self, slot: int) -> Claim:
        return Claim(0, slot, sha256(b"splitbft checkpoint", self.encoding))


class Batch(NamedTuple):
    stamp: int
    requests: tuple[bytes, ...] = ()

    def encode(self) -> bytes:
        return u64(self.stamp) + listed([sized(request) for request in self.requests])

    def digest(self) -> bytes:
        digests = [sha256(b"splitbft request", request) for request in self.requests]
        return sha256(b"splitbft batch", u64(self.stamp), listed(digests))


class Reader:
    """Takes values off the front of a frame."""

    def __init__(self, frame: bytes) -> None:
        self.rest = frame

    def take(self, length: int) -> bytes:
        if length > len(self.rest):
            raise EOFError("an output ends early")
        taken, self.rest = self.rest[:length], self.rest[length:]
        return taken

    def number(self, length: int) -> int:
        return int.from_bytes(self.take(length), "little")

    def option(self, item: Callable[[], T]) -> T | None:
        return item() if self.number(1) else None

    def items(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.number(4))]

    def deadline(self) -> int | None:
        return self.option(lambda: self.number(8))

    def claim(self) -> Claim:
        return Claim(self.number(8), self.number(8), self.take(32))

    def signer(self) -> Signer:
        return Signer(self.number(1), self.take(64))

    def vote(self) -> tuple[Claim, Signer]:
        return self.claim(), self.signer()

    def certificate(self) -> Certificate:
        return Certificate(self.claim(), self.items(self.signer))

    def report(self) -> Report:
        return Report(self.number(8), self.option(self.certificate), self.items(self.certificate))

    def checkpoint(self) -> Checkpoint:
        start = self.rest
        self.take(len(VERSION))
        (base, _), (head, _), _ledger = [(self.number(8), self.take(32)) for _ in range(3)]
        following = self.option(lambda: self.take(32))
        return Checkpoint(base, head, following, start[: len(start) - len(self.rest)])
