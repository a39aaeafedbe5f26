// The services that read and write an application's own data. Each key has that application's
// prefix put before it, so none can name another's.

import { KIB, MIB, join, prefixEnd } from "../../support/assemblyscript/bytes";
import { Reader } from "../../support/assemblyscript/encoding";
import { STEP_FUEL } from "./attempts";
import { map } from "./map";
import { Fault, Outcome } from "./outcomes";
import { NONE, Result, give, giveWritten, stop } from "./results";
import { Run } from "./runs";

const MAX_KEY: i32 = 16 * KIB;
const MAX_VALUE: i32 = 2 * MIB;
const MAX_WRITTEN: i64 = 8 * MIB;
const WRITE_OVERHEAD: i32 = 9;
/** A scan ends with the entry that takes its result past this. */
const SCAN_PAGE: i32 = 256 * KIB;

/** Says whether the attempt may write this much more (R4). */
export function countWritten(run: Run, length: i32): bool {
  run.attempt.written += length;
  return run.attempt.written <= MAX_WRITTEN;
}

export function get(run: Run): Result {
  if (run.buffers.firstLength > MAX_KEY) return stop(run, Outcome.TOO_LARGE);
  const entry = map.find(run.buffers.key());
  return entry ? give(run, entry.valueStart, entry.valueLength) : NONE;
}

export function put(run: Run): Result {
  const keyLength = run.buffers.firstLength;
  const value = run.buffers.second();
  const fits = keyLength <= MAX_KEY && value.length <= MAX_VALUE;
  if (!fits || !countWritten(run, WRITE_OVERHEAD + keyLength + value.length)) {
    return stop(run, Outcome.TOO_LARGE);
  }
  map.put(run.buffers.key(), value);
  return NONE;
}

export function remove(run: Run): Result {
  const keyLength = run.buffers.firstLength;
  if (keyLength > MAX_KEY || !countWritten(run, WRITE_OVERHEAD + keyLength)) {
    return stop(run, Outcome.TOO_LARGE);
  }
  map.delete(run.buffers.key());
  return NONE;
}

export function scan(run: Run): Result {
  const reader = new Reader(run.buffers.first());
  const start = reader.bytes();
  const end = reader.optionalBytes();
  const descending = reader.flag();
  const maxEntries = reader.u32();
  const maxValue = reader.u32();
  if (!reader.finished) return stop(run, Outcome.failed(Fault.Misuse));

  const prefix = run.application.dataPrefix;
  const low = join(prefix, start);
  const high = end ? join(prefix, end) : prefixEnd(prefix)!;
  const cursor = map.seek(descending ? high : low);
  const list = run.buffers.result.clear().u32(0);
  let count: u32 = 0;
  for (; count < maxEntries && list.length <= SCAN_PAGE; count++) {
    const entry = descending ? cursor.previous() : cursor.next();
    if (!entry || (descending ? entry.isBelow(low) : !entry.isBelow(high))) break;
    run.attempt.charge(STEP_FUEL);
    entry.writeKey(list, prefix.length);
    entry.writeValue(list, maxValue);
  }
  list.setU32(0, count);
  return giveWritten(run);
}
