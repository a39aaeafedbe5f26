// Running an application, and the runs that are in progress.

import { EMPTY, KIB, MIB, copy, unfilled } from "../../support/assemblyscript/bytes";
import { Writer } from "../../support/assemblyscript/encoding";
import { Application } from "./applications";
import { Attempt } from "./attempts";
import { Scope } from "./collector";
import { Fault, Outcome } from "./outcomes";
import { Principal } from "./principals";
import * as runner from "./runner";
import { Status } from "./runner";
import { NUMBERED_KEY_LENGTH } from "./tables";

export const enum EntryPoint {
  Execute = 0,
  Query = 1,
  Tick = 2,
  Migrate = 3,
}

const SCRATCH_LENGTH: i32 = 4 * MIB + 16 * KIB;

/** The buffers of one depth of calls. Each is made when that depth is first reached. */
export class Buffers {
  /** Where the runner leaves the two arguments of a service. */
  readonly scratch: Uint8Array;
  firstLength: i32 = 0;
  secondLength: i32 = 0;
  /** The last service's result. */
  readonly result: Writer = new Writer();
  /** The application's data prefix and then the scratch, so a key there needs no copying. */
  readonly keyed: Uint8Array;

  constructor() {
    const keyed = unfilled(NUMBERED_KEY_LENGTH + SCRATCH_LENGTH);
    this.keyed = keyed;
    this.scratch = keyed.subarray(NUMBERED_KEY_LENGTH);
  }

  first(): Uint8Array {
    return this.scratch.subarray(0, this.firstLength);
  }

  second(): Uint8Array {
    return this.scratch.subarray(this.firstLength, this.firstLength + this.secondLength);
  }

  /** The map's key for the first argument. */
  key(): Uint8Array {
    return this.keyed.subarray(0, NUMBERED_KEY_LENGTH + this.firstLength);
  }
}

export class Run {
  /** The bytes of its last Reply. */
  output: Uint8Array = EMPTY;
  /** Why a service stopped it. */
  fault: Outcome | null = null;
  /** Tidied at each service. It must be younger than all that the callers hold. */
  readonly scope: Scope = new Scope();

  constructor(
    readonly attempt: Attempt,
    readonly application: Application,
    readonly isQuery: bool,
    readonly caller: Principal,
    readonly buffers: Buffers
  ) {}
}

/** The outermost comes first, and its caller is the origin of all. */
export const running: Run[] = [];

const buffersByDepth: Buffers[] = [];

export function run(
  attempt: Attempt, application: Application, entry: EntryPoint, input: Uint8Array,
  caller: Principal
): Outcome {
  if (buffersByDepth.length == running.length) buffersByDepth.push(new Buffers());
  const buffers = buffersByDepth[running.length];
  copy(buffers.keyed.dataStart, application.dataPrefix.dataStart, NUMBERED_KEY_LENGTH);
  running.push(new Run(attempt, application, entry == EntryPoint.Query, caller, buffers));
  const status = runner.run(application, entry, input, buffers.scratch, attempt.meter);
  return outcomeOf(running.pop(), status);
}

function outcomeOf(ended: Run, status: Status): Outcome {
  switch (status) {
    case Status.Done: return Outcome.done(ended.output);
    case Status.Refused: return Outcome.refused(ended.output);
    case Status.Stopped: return ended.fault!;
    case Status.TooLarge: return Outcome.TOO_LARGE;
    case Status.Trap: return Outcome.failed(Fault.Trap);
    case Status.OutOfFuel: return Outcome.failed(Fault.OutOfFuel);
    case Status.StackOverflow: return Outcome.failed(Fault.StackOverflow);
    case Status.OutOfMemory: return Outcome.failed(Fault.OutOfMemory);
    case Status.BadPointer: return Outcome.failed(Fault.BadPointer);
    default: return unreachable();
  }
}
