// The start of a view, from a quorum of ViewChanges (R8).

import { equal } from "../../support/assemblyscript/bytes";
import { Reader } from "../../support/assemblyscript/encoding";
import { Refusal } from "../../support/assemblyscript/messages";
import { MAX_MEMBERS, MAX_WINDOW, Roster } from "../../support/assemblyscript/roster";
import {
  Certificate, Claim, Kind, Signer, Verifier, batchDigest, viewChangeClaim,
} from "../../support/assemblyscript/votes";

class ViewChange {
  readonly view: u64;
  readonly checkpoint: Certificate | null;
  readonly prepared: Certificate[];
  /** `checkpoint` and `prepared`, as they were signed. */
  readonly lists: Uint8Array;
  readonly signer: Signer;

  constructor(reader: Reader) {
    this.view = reader.u64();
    const start = reader.position;
    this.checkpoint = reader.flag() ? new Certificate(reader) : null;
    const prepared: Certificate[] = [];
    for (let left = reader.u32(); left > 0 && reader.ok; left--) {
      const certificate = new Certificate(reader);
      // One more than any window holds is enough to make the list invalid (R4).
      if (prepared.length <= MAX_WINDOW) prepared.push(certificate);
    }
    this.prepared = prepared;
    this.lists = reader.since(start);
    this.signer = Signer.read(reader);
  }

  get base(): u64 {
    const checkpoint = this.checkpoint;
    return checkpoint ? checkpoint.claim.slot : 0;
  }
}

class Vote {
  constructor(readonly kind: Kind, readonly claim: Claim, readonly signer: Signer) {}

  equals(other: Vote): bool {
    return (
      this.kind == other.kind &&
      this.signer.index == other.signer.index &&
      this.claim.equals(other.claim) &&
      equal(this.signer.signature, other.signer.signature)
    );
  }
}

/** Checks certificates, and verifies only once a vote that several of them hold. */
class CertificateChecker {
  private readonly verified: Map<u64, Vote[]> = new Map<u64, Vote[]>();

  constructor(private readonly verifier: Verifier) {}

  /** R1. */
  accepts(kind: Kind, certificate: Certificate): bool {
    const signers = certificate.signers;
    if (!signers.areDistinct(this.verifier.roster.quorum)) return false;
    for (let position = 0; position < signers.length; position++) {
      if (!this.acceptsVote(new Vote(kind, certificate.claim, signers.at(position)))) return false;
    }
    return true;
  }

  private acceptsVote(vote: Vote): bool {
    const slot = vote.claim.slot;
    if (!this.verified.has(slot)) this.verified.set(slot, []);
    const known = this.verified.get(slot);
    for (let index = 0; index < known.length; index++) {
      if (known[index].equals(vote)) return true;
    }
    if (this.verifier.checkVote(vote.kind, vote.claim, vote.signer)) return false;
    known.push(vote);
    return true;
  }
}

export class NewView {
  /** The highest checkpoint's slot. Like `top`, it is known once `check` has passed. */
  base: u64 = 0;
  /** The highest of `base` and all prepared slots. */
  top: u64 = 0;
  private readonly changes: ViewChange[] = [];
  /** Each prepared slot's claim of the highest view. */
  private readonly highest: Map<u64, Claim> = new Map<u64, Claim>();

  /** Of a list that is too long to be valid, this keeps just enough to show it (R4). */
  constructor(reader: Reader) {
    for (let left = reader.u32(); left > 0 && reader.ok; left--) {
      const change = new ViewChange(reader);
      if (this.changes.length <= MAX_MEMBERS) this.changes.push(change);
    }
  }

  get view(): u64 {
    return this.changes[0].view;
  }

  /** R1. */
  isQuorum(roster: Roster): bool {
    const changes = this.changes;
    for (let index = 1; index < changes.length; index++) {
      if (changes[index].signer.index <= changes[index - 1].signer.index) return false;
    }
    return changes.length == roster.quorum;
  }

  /** Checks each ViewChange, and gathers what they say. */
  check(verifier: Verifier): Refusal | null {
    const checker = new CertificateChecker(verifier);
    for (let index = 0; index < this.changes.length; index++) {
      const change = this.changes[index];
      if (!this.isValid(change, verifier, checker)) {
        return Refusal.badViewChange(change.signer.index);
      }
      this.gather(change);
    }
    return null;
  }

  /** What may have been committed at `slot`, or else the no-op. */
  digestAt(slot: u64): Uint8Array {
    return this.highest.has(slot) ? this.highest.get(slot).digest : batchDigest(0, []);
  }

  private isValid(change: ViewChange, verifier: Verifier, checker: CertificateChecker): bool {
    if (change.view != this.view) return false;
    const signed = viewChangeClaim(change.view, change.base, change.lists);
    if (verifier.checkVote(Kind.ViewChange, signed, change.signer)) return false;
    const checkpoint = change.checkpoint;
    if (checkpoint && !checker.accepts(Kind.Checkpoint, checkpoint)) return false;

    let previous = change.base;
    for (let index = 0; index < change.prepared.length; index++) {
      const certificate = change.prepared[index];
      const slot = certificate.claim.slot;
      if (slot <= previous || !verifier.roster.isInWindow(change.base, slot)) return false;
      if (certificate.claim.view >= change.view) return false;
      if (!checker.accepts(Kind.Prepare, certificate)) return false;
      previous = slot;
    }
    return true;
  }

  private gather(change: ViewChange): void {
    this.base = max(this.base, change.base);
    this.top = max(this.top, change.base);
    for (let index = 0; index < change.prepared.length; index++) {
      const claim = change.prepared[index].claim;
      this.top = max(this.top, claim.slot);
      if (!this.highest.has(claim.slot) || this.highest.get(claim.slot).view < claim.view) {
        this.highest.set(claim.slot, claim);
      }
    }
  }
}
