// What a service hands back to the runner.

import { Outcome } from "./outcomes";
import { Run } from "./runs";

/** A length and an address, or one of the two values below. */
export type Result = i64;

export const NONE: Result = -1;
const STOPPED: Result = -2;

/** The bytes must stay in place until the next service. */
export function give(run: Run, start: usize, length: i32): Result {
  run.attempt.chargeBytes(length);
  return (i64(length) << 32) | i64(u32(start));
}

/** Gives what the service wrote to `run.buffers.result`. */
export function giveWritten(run: Run): Result {
  const written = run.buffers.result;
  return give(run, written.address, written.length);
}

export function stop(run: Run, fault: Outcome): Result {
  run.fault = fault;
  return STOPPED;
}
