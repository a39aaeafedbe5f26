// Confirmation: turns a quorum of Prepares into a Commit, and remembers it for the next view.

import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { refuseEarly, serve } from "../../support/assemblyscript/frames";
import { Input, Output, Refusal } from "../../support/assemblyscript/messages";
import { Role } from "../../support/assemblyscript/roster";
import { Voter } from "../../support/assemblyscript/voter";
import { Certificate, Kind, viewChangeClaim } from "../../support/assemblyscript/votes";

class Confirmation extends Voter {
  private checkpoint: Certificate | null = null;
  /** Each slot's highest certificate, by rising slot. The window bounds their number. */
  private prepared: Certificate[] = [];

  constructor() {
    super(Role.Confirmation);
  }

  protected reset(): void {
    this.checkpoint = null;
    this.prepared = [];
  }

  protected trim(checkpoint: Certificate): void {
    this.checkpoint = checkpoint;
    this.prepared = this.prepared.slice(this.countUpTo(checkpoint.claim.slot));
  }

  protected handleOwn(tag: Input, reader: Reader, output: Writer): Refusal | null {
    if (tag == Input.Prepared) return this.onPrepared(reader, output);
    if (tag == Input.Timeout) return this.onTimeout(reader, output);
    return Refusal.MALFORMED;
  }

  /** R6. */
  private onPrepared(reader: Reader, output: Writer): Refusal | null {
    const certificate = new Certificate(reader);
    const seat = this.seat;
    if (!reader.finished || !seat) return refuseEarly(reader);
    const claim = certificate.claim;
    // The ViewChange that left a lower view is already signed, and would not tell of this commit.
    if (claim.view < this.view) return Refusal.WRONG_VIEW;
    if (!seat.roster.isInWindow(this.stable, claim.slot)) return Refusal.WRONG_SLOT;
    const position = this.countUpTo(claim.slot - 1);
    const isHeld = this.countUpTo(claim.slot) > position;
    if (isHeld && this.prepared[position].claim.view >= claim.view) return Refusal.ALREADY_VOTED;
    const refusal = seat.checkCertificate(Kind.Prepare, certificate);
    if (refusal) return refusal;

    this.view = claim.view;
    if (!isHeld) {
      this.prepared.push(certificate);
      this.prepared.copyWithin(position + 1, position);
    }
    this.prepared[position] = certificate;
    seat.writeVote(Kind.Commit, claim, output.u8(Output.Voted));
    return null;
  }

  /** One view at a time, so no host can send this seat to the last one (R6, R8). */
  private onTimeout(reader: Reader, output: Writer): Refusal | null {
    const view = reader.u64();
    const seat = this.seat;
    if (!reader.finished || !seat) return refuseEarly(reader);
    if (view != this.view || view == u64.MAX_VALUE) return Refusal.WRONG_VIEW;

    this.view++;
    const lists = this.encodeLists();
    const signer = seat.sign(Kind.ViewChange, viewChangeClaim(this.view, this.stable, lists));
    signer.write(output.u8(Output.ViewChange).u64(this.view).fixed(lists));
    return null;
  }

  private encodeLists(): Uint8Array {
    const writer = new Writer();
    const checkpoint = this.checkpoint;
    writer.flag(checkpoint != null);
    if (checkpoint) checkpoint.write(writer);
    writer.u32(this.prepared.length);
    for (let index = 0; index < this.prepared.length; index++) this.prepared[index].write(writer);
    return writer.view();
  }

  /** How many of `prepared` are at or below `slot`. */
  private countUpTo(slot: u64): i32 {
    let count = this.prepared.length;
    while (count > 0 && this.prepared[count - 1].claim.slot > slot) count--;
    return count;
  }
}

serve(new Confirmation());
