// A keep's keys, and its place in a roster.

import { SigningKey, derive, isAcceptableKey } from "./crypto";
import { Writer } from "./encoding";
import { Refusal } from "./messages";
import { Role, Roster } from "./roster";
import { Claim, Kind, Signer, Verifier } from "./votes";

/** Made at boot and never stored, so a restarted or cloned keep is a stranger (R16). */
export class Identity {
  readonly signingKey: SigningKey;

  constructor(readonly role: Role, seed: Uint8Array) {
    this.signingKey = new SigningKey(derive(seed, "signing key"));
  }

  /** The seat that `roster` gives this keep, or -1. */
  seatIn(roster: Roster): i32 {
    return roster.seatOf(this.role, this.signingKey.publicKey);
  }

  /** Whether this keep may leave `current` for a seat in `roster` (R16, R17). */
  checkRoster(roster: Roster, current: Seat | null): Refusal | null {
    if (!roster.isWellFormed) return Refusal.MALFORMED;
    if (this.seatIn(roster) < 0) return Refusal.NOT_SEATED;
    // Taking the same epoch again would forget its votes.
    if (current && roster.epoch <= current.roster.epoch) return Refusal.STALE;
    return hasAcceptableKeys(roster) ? null : Refusal.MALFORMED;
  }
}

/** R3. */
export function hasAcceptableKeys(roster: Roster): bool {
  return roster.holderKeys.every((key: Uint8Array): bool => isAcceptableKey(key));
}

/** A seat in a roster that passed `checkRoster`. Close it on leaving. */
export class Seat extends Verifier {
  readonly index: u8;
  private readonly signingKey: SigningKey;

  constructor(identity: Identity, roster: Roster) {
    super(roster);
    this.index = u8(identity.seatIn(roster));
    this.signingKey = identity.signingKey;
  }

  sign(kind: Kind, claim: Claim): Signer {
    const statement = claim.statement(kind, this.roster.hash, this.index);
    return new Signer(this.index, this.signingKey.sign(statement));
  }

  writeVote(kind: Kind, claim: Claim, output: Writer): void {
    this.sign(kind, claim).write(claim.write(output));
  }
}
