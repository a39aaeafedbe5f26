// The tags of inputs, outputs and refusals.

import { Writer } from "./encoding";

export const enum Input {
  Bind = 1,
  Roster = 2,
  Stable = 3,
  Propose = 16,
  PrePrepare = 17,
  NewView = 18,
  Prepared = 32,
  Timeout = 33,
  Provision = 48,
  Execute = 49,
  Read = 50,
  ImportBegin = 51,
  ImportRecord = 52,
  Advance = 53,
  Reopen = 54,
}

export const enum Output {
  Refused = 0,
  Accepted = 1,
  Bound = 2,
  Voted = 3,
  Started = 16,
  ViewChange = 32,
  Executed = 48,
  Answered = 49,
  Imported = 50,
}

const NO_SEAT: i32 = -1;

/** Why an input was not taken. A check gives one of these, or null if it passes. */
export class Refusal {
  static readonly MALFORMED: Refusal = new Refusal(0);
  static readonly NOT_SEATED: Refusal = new Refusal(1);
  static readonly STALE: Refusal = new Refusal(2);
  static readonly WRONG_VIEW: Refusal = new Refusal(5);
  static readonly NOT_PRIMARY: Refusal = new Refusal(6);
  static readonly WRONG_SLOT: Refusal = new Refusal(7);
  static readonly ALREADY_VOTED: Refusal = new Refusal(8);
  static readonly WRONG_DIGEST: Refusal = new Refusal(9);
  static readonly BAD_WRAP: Refusal = new Refusal(10);
  static readonly UNSUPPORTED: Refusal = new Refusal(11);
  static readonly WRONG_PHASE: Refusal = new Refusal(12);
  static readonly BAD_RECORD: Refusal = new Refusal(13);
  static readonly BAD_REQUEST: Refusal = new Refusal(14);

  static badSigner(seat: u8): Refusal {
    return new Refusal(3, seat);
  }

  static badViewChange(seat: u8): Refusal {
    return new Refusal(4, seat);
  }

  private constructor(private readonly tag: u8, private readonly seat: i32 = NO_SEAT) {}

  write(output: Writer): void {
    output.u8(Output.Refused).u8(this.tag);
    if (this.seat != NO_SEAT) output.u8(this.seat);
  }
}
