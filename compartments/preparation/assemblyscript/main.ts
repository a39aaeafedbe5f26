// Preparation: gives at most one vote for each view and slot.

import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { refuseEarly, serve } from "../../support/assemblyscript/frames";
import { Input, Output, Refusal } from "../../support/assemblyscript/messages";
import { Role } from "../../support/assemblyscript/roster";
import { Voter } from "../../support/assemblyscript/voter";
import { Certificate, Claim, Kind, Signer } from "../../support/assemblyscript/votes";
import { NewView } from "./new_view";

class Preparation extends Voter {
  /** The last slot that the start of this view decided. */
  private top: u64 = 0;
  /** The slots voted for in this view. The window bounds their number. */
  private voted: u64[] = [];

  constructor() {
    super(Role.Preparation);
  }

  protected reset(): void {
    this.top = 0;
    this.voted = [];
  }

  protected trim(checkpoint: Certificate): void {
    const above: u64[] = [];
    for (let index = 0; index < this.voted.length; index++) {
      if (this.voted[index] > checkpoint.claim.slot) above.push(this.voted[index]);
    }
    this.voted = above;
  }

  protected handleOwn(tag: Input, reader: Reader, output: Writer): Refusal | null {
    if (tag == Input.NewView) return this.onNewView(reader, output);
    if (tag != Input.Propose && tag != Input.PrePrepare) return Refusal.MALFORMED;
    return this.onProposal(tag, reader, output);
  }

  /** Votes for this seat's own proposal, or for the primary's (R5). */
  private onProposal(tag: Input, reader: Reader, output: Writer): Refusal | null {
    const claim = Claim.read(reader);
    const proposer = tag == Input.PrePrepare ? Signer.read(reader) : null;
    const seat = this.seat;
    if (!reader.finished || !seat) return refuseEarly(reader);
    if (claim.view != this.view) return Refusal.WRONG_VIEW;
    // A fresh vote at or below `top` could contradict an earlier view's commit (R8).
    if (claim.slot <= this.top) return Refusal.WRONG_SLOT;
    if (!seat.roster.isInWindow(this.stable, claim.slot)) return Refusal.WRONG_SLOT;
    if (this.voted.includes(claim.slot)) return Refusal.ALREADY_VOTED;
    const proposingSeat = proposer ? proposer.index : seat.index;
    if (proposingSeat != seat.roster.primary(this.view)) return Refusal.NOT_PRIMARY;
    const refusal = proposer ? seat.checkVote(Kind.Prepare, claim, proposer) : null;
    if (refusal) return refusal;

    this.voted.push(claim.slot);
    seat.writeVote(Kind.Prepare, claim, output.u8(Output.Voted));
    return null;
  }

  /** The view rises only by a start that this seat computes itself (R5, R8). */
  private onNewView(reader: Reader, output: Writer): Refusal | null {
    const start = new NewView(reader);
    const seat = this.seat;
    if (!reader.finished || !seat) return refuseEarly(reader);
    if (!start.isQuorum(seat.roster)) return Refusal.MALFORMED;
    if (start.view <= this.view) return Refusal.WRONG_VIEW;
    const refusal = start.check(seat);
    if (refusal) return refusal;

    this.view = start.view;
    this.voted = [];
    this.stable = max(this.stable, start.base);
    this.top = start.top;
    const count = this.top > this.stable ? u32(this.top - this.stable) : 0;
    output.u8(Output.Started).u64(this.top).u32(count);
    for (let step: u32 = 1; step <= count; step++) {
      const slot = this.stable + u64(step);
      seat.writeVote(Kind.Prepare, new Claim(this.view, slot, start.digestAt(slot)), output);
    }
    return null;
  }
}

serve(new Preparation());
