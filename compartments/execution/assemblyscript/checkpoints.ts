// What Executions sign about their state.

import { ascii, equalOptions } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH, hash } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Refusal } from "../../support/assemblyscript/messages";
import { Certificate, Claim, Kind, Verifier } from "../../support/assemblyscript/votes";
import { Link } from "./records";

export class Checkpoint {
  static read(reader: Reader): Checkpoint {
    reader.version();
    const base = Link.read(reader);
    const head = Link.read(reader);
    const ledgerSize = reader.u64();
    const ledgerRoot = reader.fixed(DIGEST_LENGTH);
    return new Checkpoint(base, head, ledgerSize, ledgerRoot, reader.optionalFixed(DIGEST_LENGTH));
  }

  constructor(
    readonly base: Link,
    readonly head: Link,
    readonly ledgerSize: u64,
    readonly ledgerRoot: Uint8Array,
    /** The next roster's hash, if this closes an epoch. */
    readonly next: Uint8Array | null
  ) {}

  claim(slot: u64): Claim {
    return new Claim(0, slot, hash(ascii("splitbft checkpoint"), this.write(new Writer()).view()));
  }

  write(writer: Writer): Writer {
    this.head.write(this.base.write(writer.version()));
    return writer.u64(this.ledgerSize).fixed(this.ledgerRoot).optionalFixed(this.next);
  }
}

export class Snapshot {
  readonly checkpoint: Checkpoint;
  readonly certificate: Certificate;

  constructor(reader: Reader) {
    this.checkpoint = Checkpoint.read(reader);
    this.certificate = new Certificate(reader);
  }

  /** A closing checkpoint stands at the start of the epoch that it names. */
  get standingSlot(): u64 {
    return this.checkpoint.next ? 0 : this.certificate.claim.slot;
  }

  /** R9. */
  check(verifier: Verifier, expectedNext: Uint8Array | null): Refusal | null {
    const refusal = verifier.checkCertificate(Kind.Checkpoint, this.certificate);
    if (refusal) return refusal;
    const claim = this.certificate.claim;
    if (!claim.equals(this.checkpoint.claim(claim.slot))) return Refusal.WRONG_DIGEST;
    return equalOptions(this.checkpoint.next, expectedNext) ? null : Refusal.WRONG_DIGEST;
  }
}
