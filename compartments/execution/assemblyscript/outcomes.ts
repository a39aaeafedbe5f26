// How an operation ended.

import { EMPTY } from "../../support/assemblyscript/bytes";
import { Reader, Writer } from "../../support/assemblyscript/encoding";

const enum Tag {
  Done = 0,
  Refused = 1,
  Deferred = 2,
  NoSuchApplication = 3,
  OverQuota = 4,
  TooLarge = 5,
  Failed = 6,
  Denied = 7,
  Invalid = 8,
  BadModule = 9,
}

export const enum Fault {
  Misuse = 0,
  Trap = 1,
  OutOfFuel = 2,
  StackOverflow = 3,
  OutOfMemory = 4,
  BadPointer = 5,
  CallCycle = 6,
  CallsTooDeep = 7,
  CallDenied = 8,
}

export const enum Mistake {
  NotReadOnly = 0,
  BadName = 1,
  BadKey = 2,
  NameTaken = 3,
  KeyTaken = 4,
  NoSuchPrincipal = 5,
  NoSuchGrant = 6,
  Reserved = 7,
  TooManyApplications = 8,
  TooManyPrincipals = 9,
  TooManyGrants = 10,
  IdempotencyKeyReused = 11,
  TooManyIdempotencyKeys = 12,
}

export class Outcome {
  static readonly DEFERRED: Outcome = new Outcome(Tag.Deferred);
  static readonly NO_SUCH_APPLICATION: Outcome = new Outcome(Tag.NoSuchApplication);
  static readonly OVER_QUOTA: Outcome = new Outcome(Tag.OverQuota);
  static readonly TOO_LARGE: Outcome = new Outcome(Tag.TooLarge);
  static readonly DENIED: Outcome = new Outcome(Tag.Denied);

  static done(output: Uint8Array = EMPTY): Outcome {
    return new Outcome(Tag.Done, 0, output);
  }

  static refused(output: Uint8Array): Outcome {
    return new Outcome(Tag.Refused, 0, output);
  }

  static failed(fault: Fault): Outcome {
    return new Outcome(Tag.Failed, fault);
  }

  static invalid(mistake: Mistake): Outcome {
    return new Outcome(Tag.Invalid, mistake);
  }

  static badModule(reason: i32): Outcome {
    return new Outcome(Tag.BadModule, reason);
  }

  static read(reader: Reader): Outcome {
    const tag: Tag = reader.u8();
    const detail = hasDetail(tag) ? reader.u8() : 0;
    return new Outcome(tag, detail, hasOutput(tag) ? reader.bytes() : EMPTY);
  }

  private constructor(
    private readonly tag: Tag, private readonly detail: i32 = 0, readonly output: Uint8Array = EMPTY
  ) {}

  get isDone(): bool {
    return this.tag == Tag.Done;
  }

  get isRefused(): bool {
    return this.tag == Tag.Refused;
  }

  write(writer: Writer): Writer {
    writer.u8(this.tag);
    if (hasDetail(this.tag)) writer.u8(this.detail);
    if (hasOutput(this.tag)) writer.bytes(this.output);
    return writer;
  }
}

function hasOutput(tag: Tag): bool {
  return tag == Tag.Done || tag == Tag.Refused;
}

function hasDetail(tag: Tag): bool {
  return tag == Tag.Failed || tag == Tag.Invalid || tag == Tag.BadModule;
}
