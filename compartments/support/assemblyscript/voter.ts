// What Preparation and Confirmation share: the inputs Roster and Stable.

import { MIB } from "./bytes";
import { KEY_LENGTH } from "./crypto";
import { Reader, Writer } from "./encoding";
import { Compartment, refuseEarly } from "./frames";
import { Input, Output, Refusal } from "./messages";
import { Role, Roster } from "./roster";
import { Identity, Seat } from "./seat";
import { Certificate, Kind } from "./votes";
import { drawSeed } from "./wasi";

const FRAME_LIMIT: u32 = 8 * MIB;

export abstract class Voter extends Compartment {
  protected seat: Seat | null = null;
  protected view: u64 = 0;
  /** The slot above which the window begins. */
  protected stable: u64 = 0;

  constructor(role: Role) {
    super(new Identity(role, drawSeed()), new Uint8Array(KEY_LENGTH), FRAME_LIMIT);
  }

  /** Forgets all of the epoch that has ended. */
  protected abstract reset(): void;

  /** Forgets what a newly stable checkpoint covers. */
  protected abstract trim(checkpoint: Certificate): void;

  /** As `handle`, for the inputs of this compartment alone. */
  protected abstract handleOwn(tag: Input, reader: Reader, output: Writer): Refusal | null;

  handle(tag: Input, reader: Reader, output: Writer): Refusal | null {
    if (tag == Input.Roster) return this.onRoster(reader, output);
    if (tag == Input.Stable) return this.onStable(reader, output);
    return this.handleOwn(tag, reader, output);
  }

  private onRoster(reader: Reader, output: Writer): Refusal | null {
    const roster = new Roster(reader);
    if (!reader.finished) return Refusal.MALFORMED;
    const former = this.seat;
    const refusal = this.identity.checkRoster(roster, former);
    if (refusal) return refusal;

    if (former) former.close();
    this.seat = new Seat(this.identity, roster);
    this.view = 0;
    this.stable = 0;
    this.reset();
    output.u8(Output.Accepted);
    return null;
  }

  /** Only a quorum of Executions moves the window (R9). */
  private onStable(reader: Reader, output: Writer): Refusal | null {
    const checkpoint = new Certificate(reader);
    const seat = this.seat;
    if (!reader.finished || !seat) return refuseEarly(reader);
    if (checkpoint.claim.slot <= this.stable) return Refusal.STALE;
    const refusal = seat.checkCertificate(Kind.Checkpoint, checkpoint);
    if (refusal) return refusal;

    this.stable = checkpoint.claim.slot;
    this.trim(checkpoint);
    output.u8(Output.Accepted);
    return null;
  }
}
