// The cluster's clock (R22).

import { Writer } from "../../support/assemblyscript/encoding";
import { map } from "./map";
import { Table, keyIn, readValue } from "./tables";

/** So neither downtime nor one stamp can expire every lease. */
const MAX_GAIN: u64 = 2000;
/** A stamp further back than this starts afresh, or one from the far future would stop time. */
const MAX_LAG: u64 = 60_000;

/** A time on the clock. It is boxed so that null can stand for none. */
export class Time {
  constructor(readonly milliseconds: u64) {}
}

export function writeOptionalTime(time: Time | null, writer: Writer): Writer {
  return time ? writer.flag(true).u64(time.milliseconds) : writer.flag(false);
}

export function readClock(): u64 {
  return readValue(keyIn(Table.CLOCK)).u64();
}

export function advanceClock(stamp: u64): void {
  const key = keyIn(Table.CLOCK);
  const clock = readValue(key);
  let now = clock.u64();
  let highestStamp = clock.u64();
  if (stamp > highestStamp) now += min(stamp - highestStamp, MAX_GAIN);
  if (stamp > highestStamp || highestStamp - stamp > MAX_LAG) highestStamp = stamp;
  map.put(key, new Writer().u64(now).u64(highestStamp).view());
}
