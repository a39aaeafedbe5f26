// An Execution that has been provisioned: its phases, and the inputs that move it between them.

import { equal } from "../../support/assemblyscript/bytes";
import { Writer } from "../../support/assemblyscript/encoding";
import { Output, Refusal } from "../../support/assemblyscript/messages";
import { Roster } from "../../support/assemblyscript/roster";
import { Seat } from "../../support/assemblyscript/seat";
import { Certificate, Kind, Verifier, batchDigest } from "../../support/assemblyscript/votes";
import { Answer, Answerer } from "./answers";
import { Work } from "./attempts";
import { Batch, BatchRun, answerRead } from "./batches";
import { Checkpoint, Snapshot } from "./checkpoints";
import { advanceClock, writeOptionalTime } from "./clock";
import { approvedReplace, enter, raiseRevision, startEmpty } from "./epoch";
import { Import, ImportOffer } from "./import";
import { ClusterKeys } from "./key";
import { Frontier } from "./ledger";
import { Chain, Link, Record } from "./records";
import { deadline } from "./ticks";
import { wrap } from "./wrap";

const enum Phase {
  Blank,
  Importing,
  Replaying,
  Serving,
  Closed,
}

/** The predecessor's epoch, which a recovery runs again up to the point that it keeps (R20). */
class Replay {
  constructor(readonly verifier: Verifier, public slot: u64, readonly lastHeight: u64) {}
}

/** The parts of an Executed that only some steps set. */
class Effects {
  changed: bool = false;
  signsCheckpoint: bool = false;
  /** The next roster's hash, if the slot ends the epoch. */
  next: Uint8Array | null = null;
  wraps: Uint8Array[] = [];
  answers: Answer[] = [];
  leaves: Uint8Array[] = [];
}

export class Replica {
  private phase: Phase = Phase.Blank;
  /** The last slot run or imported under the seat's roster, if `hasSlot`. */
  private slot: u64 = 0;
  private hasSlot: bool = false;
  private chain: Chain;
  /** Set only while Importing. */
  private importing: Import | null = null;
  /** Set only while Replaying. */
  private replay: Replay | null = null;

  /** Only a genesis starts empty, or a host could have its keep forget the state (R18). */
  constructor(
    public seat: Seat, private readonly keys: ClusterKeys, private readonly answerer: Answerer
  ) {
    const roster = seat.roster;
    this.chain = roster.isGenesis ? startEmpty(roster) : new Chain(new Link(0, roster.hash));
    if (roster.isGenesis) this.serveFrom(0);
  }

  /** Slots run in order, each on a quorum of Commits and the batch that they name (R7, R10). */
  execute(certificate: Certificate, batch: Batch, output: Writer): Refusal | null {
    const replay = this.replay;
    const mayRun = replay ? this.height < replay.lastHeight : this.phase == Phase.Serving;
    if (!mayRun) return Refusal.WRONG_PHASE;
    const verifier: Verifier = replay ? replay.verifier : this.seat;
    const slot = certificate.claim.slot;
    if (slot == 0 || slot - 1 != (replay ? replay.slot : this.slot)) return Refusal.WRONG_SLOT;
    const refusal = verifier.checkCertificate(Kind.Commit, certificate);
    if (refusal) return refusal;
    const requestDigests = batch.requestDigests();
    const digest = batchDigest(batch.stamp, requestDigests);
    if (!equal(digest, certificate.claim.digest)) return Refusal.WRONG_DIGEST;
    const next = approvedReplace(batch.requests, verifier.roster);
    // A recovery ends before a Replace that was never certified (R20).
    if (next && replay) return Refusal.WRONG_PHASE;

    if (replay) replay.slot = slot;
    else this.slot = slot;
    const effects = next
      ? this.close(next)
      : this.runBatch(verifier.roster, slot, batch, requestDigests);
    this.finish(effects, output);
    return null;
  }

  /** An Execution that is importing, replaying or closed answers nothing (R15, R17). */
  read(request: Uint8Array, output: Writer): Refusal | null {
    if (this.phase != Phase.Serving) return Refusal.WRONG_PHASE;
    const work = new Work(this.seat.roster, this.keys, this.height);
    const answer = answerRead(work, request, this.seat, this.answerer);
    if (!answer) return Refusal.BAD_REQUEST;
    answer.write(output.u8(Output.Answered));
    return null;
  }

  beginImport(offer: ImportOffer, output: Writer): Refusal | null {
    const refusal = offer.check(this.seat, this.hasSlot, this.slot);
    if (refusal) return refusal;
    const snapshot = offer.snapshot;
    if (snapshot) {
      this.moveTo(Phase.Importing);
      this.importing = new Import(snapshot.checkpoint, snapshot.standingSlot, offer.predecessor);
      output.u8(Output.Accepted);
    } else {
      this.chain = startEmpty(offer.predecessor!);
      this.replayFrom(offer.predecessor!, 0);
      this.reportImport(null, output);
    }
    return null;
  }

  importRecord(record: Record, output: Writer): Refusal | null {
    const importing = this.importing;
    if (!importing) return Refusal.WRONG_PHASE;
    if (!importing.take(record, this.keys, this.seat.roster.quota)) return Refusal.BAD_RECORD;
    if (!importing.isComplete) {
      output.u8(Output.Accepted);
      return null;
    }
    this.chain = importing.chain;
    const predecessor = importing.predecessor;
    if (predecessor) this.replayFrom(predecessor, importing.slot);
    else this.serveFrom(importing.slot);
    this.reportImport(predecessor ? null : importing.checkpoint, output);
    return null;
  }

  /** Takes a seat in the roster that a certified closing checkpoint names (R17). */
  advance(closing: Snapshot, seat: Seat): void {
    this.seat.close();
    this.seat = seat;
    if (this.phase == Phase.Closed && this.chain.head.equals(closing.checkpoint.head)) {
      this.serveFrom(0);
    } else {
      this.moveTo(Phase.Blank);
      this.hasSlot = false;
    }
  }

  /** Opens a recovery's epoch, at exactly the point that the owners kept (R20). */
  reopen(output: Writer): Refusal | null {
    const replay = this.replay;
    if (!replay || this.height != replay.lastHeight) return Refusal.WRONG_PHASE;
    const roster = this.seat.roster;
    enter(roster, replay.verifier.roster);
    const floor = roster.kept!.revisionFloor;
    if (floor > 0) raiseRevision(new Work(roster, this.keys, this.height + 1), floor);
    this.serveFrom(1);
    const effects = new Effects();
    effects.signsCheckpoint = true;
    this.finish(effects, output);
    return null;
  }

  private get height(): u64 {
    return this.chain.head.height;
  }

  private runBatch(roster: Roster, slot: u64, batch: Batch, requestDigests: Uint8Array[]): Effects {
    advanceClock(batch.stamp);
    const work = new Work(roster, this.keys, this.height + 1);
    const run = new BatchRun(work, batch, slot, this.seat, this.answerer);
    run.run(requestDigests);
    const effects = new Effects();
    effects.changed = work.changed;
    effects.leaves = run.leaves;
    if (this.phase == Phase.Serving) {
      effects.answers = run.answers;
      effects.signsCheckpoint = work.wantsCheckpoint || slot % roster.checkpointInterval == 0;
    }
    return effects;
  }

  /** Runs a Replace, after which this roster's slots are void (R17). */
  private close(next: Roster): Effects {
    this.moveTo(Phase.Closed);
    enter(next, this.seat.roster);
    const effects = new Effects();
    effects.signsCheckpoint = true;
    effects.next = next.hash;
    for (let seat = 0; seat < next.size; seat++) {
      effects.wraps.push(wrap(this.keys, next.hash, next.exchangeKeys[seat]));
    }
    return effects;
  }

  /** Makes the slot's record, and writes Executed. */
  private finish(effects: Effects, output: Writer): void {
    const record = this.chain.append(this.keys);
    const ledger = Frontier.load();
    output.u8(Output.Executed).u64(this.height).flag(effects.changed);
    writeOptionalTime(deadline(), output).flag(effects.signsCheckpoint);
    if (effects.signsCheckpoint) {
      const checkpoint = new Checkpoint(
        this.chain.sweep.snapshotBase, this.chain.head, ledger.size, ledger.root(), effects.next
      );
      this.seat.writeVote(Kind.Checkpoint, checkpoint.claim(this.slot), checkpoint.write(output));
    }
    const answers = effects.answers;
    output.list(effects.wraps).u32(answers.length);
    for (let index = 0; index < answers.length; index++) answers[index].write(output);
    const leaves = effects.leaves;
    output.u64(ledger.size).u32(leaves.length);
    for (let index = 0; index < leaves.length; index++) output.bytes(leaves[index]);
    record.write(output);
  }

  /** A vote for `held` shows the owners that this seat has the state. */
  private reportImport(held: Checkpoint | null, output: Writer): void {
    writeOptionalTime(deadline(), output.u8(Output.Imported)).flag(held != null);
    if (held) this.seat.writeVote(Kind.Checkpoint, held.claim(this.slot), output);
  }

  private serveFrom(slot: u64): void {
    this.moveTo(Phase.Serving);
    this.slot = slot;
    this.hasSlot = true;
  }

  private replayFrom(predecessor: Roster, slot: u64): void {
    this.moveTo(Phase.Replaying);
    this.replay = new Replay(new Verifier(predecessor), slot, this.seat.roster.kept!.height);
  }

  private moveTo(phase: Phase): void {
    const replay = this.replay;
    if (replay) replay.verifier.close();
    this.replay = null;
    this.importing = null;
    this.phase = phase;
  }
}
