"""The hosts' part: turn a step of the model into frames, and the real outputs into outcomes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from archive import Archive, FaultError
from layouts import (
    REFUSALS,
    Certificate,
    Claim,
    Compartment,
    Input,
    Kind,
    Output,
    Reader,
    Report,
    Signer,
    listed,
    optional,
    u64,
)
from seating import QUORUM
from steps import TAKEN, Entry, Outcome, Step, pack_log, pack_report, unpack_report

RECIPIENTS = {
    **dict.fromkeys(("Propose", "PrePrepare", "StableP", "NewView"), Compartment.PREPARATION),
    **dict.fromkeys(("Prepared", "StableC", "Timeout"), Compartment.CONFIRMATION),
    **dict.fromkeys(("Execute", "Import", "Advance"), Compartment.EXECUTION),
}


class Frame(NamedTuple):
    """An Input. It is `misshapen` if its certificate is short, or repeats a seat."""

    tag: Input
    fields: bytes
    misshapen: bool = False


class Exchange(NamedTuple):
    """What one keep said to one frame, and what the model expects of that."""

    keep: str
    real: Outcome
    expected: Outcome


def carrying(tag: Input, offers: list[Certificate], before: bytes, after: bytes) -> list[Frame]:
    """A frame for each certificate."""
    return [
        Frame(tag, before + it.encode() + after, len(dict(it.signers)) != QUORUM) for it in offers
    ]


def taken(**fields: int) -> Outcome:
    """An output that is no refusal."""
    return Outcome(TAKEN, tuple(fields.items()))


class Hosts:
    """They know only what the real keeps have told them."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.seating = archive.seating
        self.epochs = dict.fromkeys(self.seating.keeps, 0)
        self.numbers = {batch.digest(): number for number, batch in self.seating.batches.items()}

    def play(self, step: Step) -> Iterator[Exchange]:
        """Send each of the step's frames."""
        if step.input == "Roster":
            places = [place for place in self.epochs if place[0] is not Compartment.EXECUTION]
        else:
            compartment = RECIPIENTS[step.input]
            places = [(compartment, self.seating.correct(compartment)[step.keep])]
        for place in places:
            keep = self.seating.keeps[place]
            for frame in self._frames(step, self.epochs[place]):
                try:
                    real = self._outcome(step, place, *keep.ask(frame.tag, frame.fields))
                except FaultError as fault:
                    raise FaultError(f"{keep.name}, at {step}: {fault}") from fault
                # The model has one verdict for every certificate that lacks a quorum.
                is_malformed = frame.misshapen and step.outcome.verdict == "BadSigner"
                expected = Outcome("Malformed") if is_malformed else step.outcome
                yield Exchange(keep.name, real, expected)

    def _claim(self, view: int, slot: int, digest: int) -> Claim:
        return Claim(view, slot, self.seating.batches[digest].digest())

    def _entry(self, claim: Claim) -> Entry:
        if claim.digest not in self.numbers:
            raise FaultError("it names a digest that nobody proposed")
        return Entry(claim.view, claim.slot, self.numbers[claim.digest])

    def _pack(self, report: Report) -> int:
        return pack_report(report.claim().slot, [self._entry(it.claim) for it in report.prepared])

    def _stable(self, epoch: int, slot: int) -> list[Certificate]:
        claim = self.archive.checkpoint(epoch, slot).claim(slot)
        return self.archive.certificates(Kind.CHECKPOINT, epoch, claim)

    def _frames(self, step: Step, epoch: int) -> list[Frame]:
        archive, rosters = self.archive, self.seating.rosters
        claim = self._claim(step.view, step.slot, step.digest)
        checkpoint = archive.checkpoint(step.roster, step.slot)
        match step.input:
            case "Roster":
                return [Frame(Input.ROSTER, rosters[1])]
            case "StableP" | "StableC":
                return carrying(Input.STABLE, self._stable(step.roster, step.slot), b"", b"")
            case "Propose":
                return [Frame(Input.PROPOSE, claim.encode())]
            case "PrePrepare":
                signer = archive.vote(Kind.PREPARE, epoch, step.signer, claim)
                return [Frame(Input.PRE_PREPARE, claim.encode() + signer.encode())]
            case "NewView":
                return [Frame(Input.NEW_VIEW, self._view_changes(step, epoch))]
            case "Prepared":
                offers = archive.certificates(Kind.PREPARE, epoch, claim)
                return carrying(Input.PREPARED, offers, b"", b"")
            case "Timeout":
                return [Frame(Input.TIMEOUT, u64(step.view))]
            case "Execute":
                claims = [claim._replace(view=view) for view in range(4)]
                best = max(claims, key=lambda it: len(archive.votes[Kind.COMMIT, step.roster, it]))
                offers = archive.certificates(Kind.COMMIT, step.roster, best)
                return carrying(
                    Input.EXECUTE, offers, b"", self.seating.batches[step.body].encode()
                )
            case "Advance":
                offers = self._stable(step.roster, step.slot)
                return carrying(Input.ADVANCE, offers, checkpoint.encoding, rosters[1])
            case "Import":
                past = listed([rosters[step.roster]] if checkpoint.next else [])
                before = past + optional(checkpoint.encoding)
                offers = self._stable(step.roster, step.slot)
                return carrying(Input.IMPORT_BEGIN, offers, before, b"")
        raise ValueError(f"the model has an unknown input, {step.input}")

    def _view_changes(self, step: Step, epoch: int) -> bytes:
        """Real ones that say what the model's do, and forgeries where there are none."""
        archive = self.archive
        unused = [it for it in archive.view_changes[epoch] if it[0].view == step.view]
        chosen: dict[int, bytes] = {}

        def use_real(packed: int) -> bool:
            for report, signer in unused:
                if signer.seat not in chosen and self._pack(report) == packed:
                    chosen[signer.seat] = report.encode(signer)
                    return True
            return False

        def use_forged(seat: int, report: Report) -> None:
            signer = archive.forge(Kind.VIEW_CHANGE, epoch, seat, report.claim())
            chosen[seat] = report.encode(signer)

        lacking = sum(not use_real(packed) for packed in step.correct)
        others = [it for it in self.seating.correct(Compartment.CONFIRMATION) if it not in chosen]
        for seat in others[:lacking]:
            use_forged(seat, Report(step.view, None, []))
        if not (archive.dice.random() < 0.5 and use_real(step.forged)):
            base, entries = unpack_report(step.forged)
            claims = [self._claim(*entry) for entry in entries]
            prepared = [archive.certificates(Kind.PREPARE, epoch, it)[-1] for it in claims]
            report = Report(step.view, self._stable(epoch, base)[-1] if base else None, prepared)
            use_forged(self.seating.faulty[Compartment.CONFIRMATION], report)
        return listed([chosen[seat] for seat in sorted(chosen)])

    def _outcome(
        self, step: Step, place: tuple[Compartment, int], tag: Output, output: Reader
    ) -> Outcome:
        compartment, seat = place
        epoch = self.epochs[place]

        def add_vote(kind: Kind, claim: Claim, signer: Signer) -> None:
            self.archive.add_vote(kind, epoch, seat, claim, signer)

        match tag, step.input:
            case Output.REFUSED, _:
                return Outcome(REFUSALS[output.number(1)])
            case Output.ACCEPTED, "StableP" | "StableC":
                return taken()
            case Output.ACCEPTED, "Roster" | "Advance":
                self.epochs[place] = 1
                return taken()
            case Output.VOTED, "Propose" | "PrePrepare" | "Prepared":
                kind = Kind.PREPARE if compartment is Compartment.PREPARATION else Kind.COMMIT
                claim, signer = output.vote()
                if self._entry(claim) != (step.view, step.slot, step.digest):
                    raise FaultError("it votes for another claim")
                add_vote(kind, claim, signer)
                return taken()
            case Output.STARTED, "NewView":
                top, votes = output.number(8), output.items(output.vote)
                for vote in votes:
                    add_vote(Kind.PREPARE, *vote)
                return taken(top=top, votes=pack_log([self._entry(claim) for claim, _ in votes]))
            case Output.VIEW_CHANGE, "Timeout":
                report, signer = output.report(), output.signer()
                if report.view != step.view + 1:
                    raise FaultError(f"it moves to view {report.view}")
                add_vote(Kind.VIEW_CHANGE, report.claim(), signer)
                self.archive.view_changes[epoch].append((report, signer))
                return taken(report=self._pack(report))
            case Output.EXECUTED, "Execute":
                return self._executed(step.slot, epoch, output, add_vote)
            case Output.ACCEPTED, "Import":
                return self._import(step, place, add_vote)
        raise FaultError(f"it answers with {tag.name}")

    def _executed(
        self, slot: int, epoch: int, output: Reader, add_vote: Callable[[Kind, Claim, Signer], None]
    ) -> Outcome:
        height, _changed = output.number(8), output.number(1)
        _deadline = output.deadline()
        checkpoint = output.option(output.checkpoint)
        if checkpoint:
            add_vote(Kind.CHECKPOINT, checkpoint.claim(slot), output.vote()[1])
            if self.archive.checkpoints.setdefault((epoch, slot), checkpoint) != checkpoint:
                raise FaultError("two Executions' checkpoints differ")
        _wraps = output.items(lambda: output.take(80))
        answers, _ledger_size, leaves = output.number(4), output.number(8), output.number(4)
        if answers or leaves:
            raise FaultError("it answers a batch that has no client's request")
        self.archive.add_record(height, output.rest)
        closes = checkpoint is not None and checkpoint.next is not None
        return taken(height=height, signs=int(checkpoint is not None), closes=int(closes))

    def _import(
        self,
        step: Step,
        place: tuple[Compartment, int],
        add_vote: Callable[[Kind, Claim, Signer], None],
    ) -> Outcome:
        """Follow an ImportBegin with its records."""
        checkpoint = self.archive.checkpoint(step.roster, step.slot)
        for height in range(checkpoint.base + 1, checkpoint.head + 1):
            record = self.archive.records[height]
            tag, output = self.seating.keeps[place].ask(Input.IMPORT_RECORD, record)
            if tag is Output.IMPORTED and height == checkpoint.head:
                _deadline = output.deadline()
                if vote := output.option(output.vote):
                    claim, signer = vote
                    add_vote(Kind.CHECKPOINT, checkpoint.claim(claim.slot), signer)
                    return taken(stands=claim.slot)
        raise FaultError("a certified run of records does not end in Imported with a vote")
