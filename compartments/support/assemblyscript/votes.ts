// Claims, the signatures on them, and the checks of both under a roster.

import { ascii, equal } from "./bytes";
import { DIGEST_LENGTH, SIGNATURE_LENGTH, VerifyingKey, hash } from "./crypto";
import { Reader, Writer } from "./encoding";
import { Refusal } from "./messages";
import { ROLES, Role, Roster } from "./roster";

export const enum Kind {
  Prepare = 0,
  Commit = 1,
  Checkpoint = 2,
  ViewChange = 3,
  Binding = 4,
}

const STATEMENT_LABEL: Uint8Array = ascii("splitbft");
const BATCH_LABEL: Uint8Array = ascii("splitbft batch");
const SIGNER_LENGTH: i32 = 1 + SIGNATURE_LENGTH;

export class Claim {
  static read(reader: Reader): Claim {
    return new Claim(reader.u64(), reader.u64(), reader.fixed(DIGEST_LENGTH));
  }

  constructor(readonly view: u64, readonly slot: u64, readonly digest: Uint8Array) {}

  equals(other: Claim): bool {
    return this.view == other.view && this.slot == other.slot && equal(this.digest, other.digest);
  }

  write(writer: Writer): Writer {
    return writer.u64(this.view).u64(this.slot).fixed(this.digest);
  }

  /** The bytes that a seat signs. No signature can serve in another role or place (R2). */
  statement(kind: Kind, rosterHash: Uint8Array, seat: u8): Uint8Array {
    const writer = new Writer().fixed(STATEMENT_LABEL).version().u8(kind);
    return this.write(writer.fixed(rosterHash).u8(seat)).view();
  }
}

/** One signature, by a seat or by an owner. */
export class Signer {
  static read(reader: Reader): Signer {
    return new Signer(reader.u8(), reader.fixed(SIGNATURE_LENGTH));
  }

  constructor(readonly index: u8, readonly signature: Uint8Array) {}

  write(writer: Writer): Writer {
    return writer.u8(this.index).fixed(this.signature);
  }
}

/** A list of signers, left encoded so that a long one costs no memory (R4). */
export class Signers {
  private readonly packed: Uint8Array;

  constructor(reader: Reader) {
    this.packed = reader.fixed(u64(reader.u32()) * u64(SIGNER_LENGTH));
  }

  get length(): i32 {
    return this.packed.length / SIGNER_LENGTH;
  }

  at(position: i32): Signer {
    const start = position * SIGNER_LENGTH;
    return new Signer(this.packed[start], this.packed.subarray(start + 1, start + SIGNER_LENGTH));
  }

  /** Whether there are exactly `count`, in strictly rising order, so none counts twice (R1). */
  areDistinct(count: i32): bool {
    if (this.length != count) return false;
    for (let start = SIGNER_LENGTH; start < this.packed.length; start += SIGNER_LENGTH) {
      if (this.packed[start] <= this.packed[start - SIGNER_LENGTH]) return false;
    }
    return true;
  }

  write(writer: Writer): Writer {
    return writer.u32(this.length).fixed(this.packed);
  }
}

export class Certificate {
  readonly claim: Claim;
  readonly signers: Signers;

  constructor(reader: Reader) {
    this.claim = Claim.read(reader);
    this.signers = new Signers(reader);
  }

  write(writer: Writer): Writer {
    return this.signers.write(this.claim.write(writer));
  }
}

export function batchDigest(stamp: u64, requestDigests: Uint8Array[]): Uint8Array {
  return hash(BATCH_LABEL, new Writer().u64(stamp).list(requestDigests).view());
}

/** `lists` is the encoded checkpoint and certificates, so a host can strip none of them (R8). */
export function viewChangeClaim(view: u64, base: u64, lists: Uint8Array): Claim {
  return new Claim(view, base, hash(ascii("splitbft view change"), lists));
}

function roleThatSigns(kind: Kind): Role {
  if (kind == Kind.Prepare) return Role.Preparation;
  return kind == Kind.Checkpoint ? Role.Execution : Role.Confirmation;
}

/** Checks votes under one well formed roster. It holds that roster's keys until it is closed. */
export class Verifier {
  private readonly keys: VerifyingKey[];

  constructor(readonly roster: Roster) {
    this.keys = roster.holderKeys.map((key: Uint8Array): VerifyingKey => new VerifyingKey(key));
  }

  checkVote(kind: Kind, claim: Claim, signer: Signer): Refusal | null {
    const seat = signer.index;
    if (i32(seat) >= this.roster.size) return Refusal.badSigner(seat);
    const key = this.keys[i32(seat) * ROLES + roleThatSigns(kind)];
    const statement = claim.statement(kind, this.roster.hash, seat);
    return key.verifies(statement, signer.signature) ? null : Refusal.badSigner(seat);
  }

  /** R1. */
  checkCertificate(kind: Kind, certificate: Certificate): Refusal | null {
    const signers = certificate.signers;
    if (!signers.areDistinct(this.roster.quorum)) return Refusal.MALFORMED;
    for (let position = 0; position < signers.length; position++) {
      const refusal = this.checkVote(kind, certificate.claim, signers.at(position));
      if (refusal) return refusal;
    }
    return null;
  }

  close(): void {
    for (let index = 0; index < this.keys.length; index++) this.keys[index].close();
  }
}
