// The budgets of a batch or Read, and of each operation or tick within it (R4).

import { MIB } from "../../support/assemblyscript/bytes";
import { Roster } from "../../support/assemblyscript/roster";
import { readClock } from "./clock";
import { ClusterKeys } from "./key";
import { Mark, map } from "./map";
import { Outcome } from "./outcomes";
import { Meter } from "./runner";
import { held } from "./tables";

export const OPERATION_FUEL: i64 = 100_000_000;
/** The price of an operation, a service, or an entry that a scan finds. */
export const STEP_FUEL: i64 = 1024;

const BYTE_FUEL: i64 = 8;
const MAX_BURNT: i64 = 250_000_000;
const BATCH_BUDGET: i64 = 4 * MIB;

/** What all the attempts of one batch or Read share. */
export class Work {
  readonly now: u64 = readClock();
  /** The fuel that its operations used. Ticks do not count, so they defer no request. */
  burnt: i64 = 0;
  /** The published totals of its attempts that were Done. */
  published: i64 = 0;
  randomDraws: u64 = 0;
  changed: bool = false;
  wantsCheckpoint: bool = false;
  /** The encoded publications that wait for the next leaf. */
  readonly publications: Uint8Array[] = [];

  constructor(readonly roster: Roster, readonly keys: ClusterKeys, readonly height: u64) {}

  get isSpent(): bool {
    return this.burnt > MAX_BURNT || this.published + map.journal.length > BATCH_BUDGET;
  }
}

/** The writes and publications so far, to which a failure returns. */
export class Savepoint {
  private readonly mark: Mark = map.mark();
  private readonly publications: i32;

  constructor(private readonly work: Work) {
    this.publications = work.publications.length;
  }

  get hasWritesAfter(): bool {
    return map.journal.length > this.mark.journalLength;
  }

  restore(): void {
    map.undo(this.mark);
    this.work.publications.length = this.publications;
  }
}

/** One operation or tick, with all the applications that it calls. */
export class Attempt {
  readonly meter: Meter;
  written: i64 = 0;
  published: i64 = 0;
  private readonly heldBefore: u64 = held();
  private readonly start: Savepoint;

  constructor(readonly work: Work, private readonly allowance: i64, public bound: u64) {
    this.meter = new Meter(allowance);
    this.start = new Savepoint(work);
  }

  get fuelUsed(): i64 {
    return this.allowance - this.meter.fuel;
  }

  charge(fuel: i64): void {
    this.meter.fuel -= fuel;
  }

  chargeBytes(length: i64): void {
    this.charge(BYTE_FUEL * length);
  }

  /** Keeps or undoes its effects, and gives its final outcome. */
  end(outcome: Outcome): Outcome {
    // Whatever frees room works at the quota too (R21).
    if (outcome.isDone && held() > max(this.heldBefore, this.bound)) outcome = Outcome.OVER_QUOTA;
    if (outcome.isDone) {
      this.work.published += this.published;
      if (this.start.hasWritesAfter) this.work.changed = true;
    } else {
      this.start.restore();
    }
    map.settle();
    return outcome;
  }
}
