// Outcomes that are remembered under a client's key, so that it can safely ask again.

import { EMPTY, KIB, MIB, equal } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH, hash } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Time } from "./clock";
import { Entry } from "./entry";
import { map, sizeOf } from "./map";
import { Mistake, Outcome } from "./outcomes";
import { Table, firstIn, keyIn, readValue } from "./tables";

const MAX_KEY: i32 = 128;
const MAX_REMEMBERED: u64 = 64 * MIB;
const LIFETIME: u64 = 300_000;
/** A batch forgets while its journal is shorter than this. */
const FORGET_BUDGET: i32 = 256 * KIB;
/** The table's letter and the time, which come before the id in an expiry's key. */
const EXPIRY_PREFIX: i32 = 9;

/** One use of a key. Keys belong to their principal, so no one can fetch another's outcome. */
export class KeyedAction {
  private readonly id: Uint8Array;
  private readonly actionHash: Uint8Array;

  constructor(
    private readonly principal: Uint8Array, private readonly key: Uint8Array, action: Uint8Array
  ) {
    this.id = new Writer().bytes(principal).bytes(key).view();
    this.actionHash = hash(action);
  }

  /** The outcome to give in place of running the action, or null if the key is new. */
  recall(): Outcome | null {
    if (this.key.length > MAX_KEY) return Outcome.TOO_LARGE;
    const entry = map.find(keyIn(Table.OUTCOMES, this.id));
    if (entry) {
      // The outcome may be large, and is copied only where a reply's limit counts it (R4).
      const isSame = equal(entry.value(DIGEST_LENGTH), this.actionHash);
      if (!isSame) return Outcome.invalid(Mistake.IdempotencyKeyReused);
      return Outcome.read(new Reader(entry.value().subarray(DIGEST_LENGTH)));
    }
    // Its own share counts twice, so a principal can take only half of what the others leave.
    const all = map.sizeOfTable(Table.OUTCOMES) + map.sizeOfTable(Table.EXPIRIES);
    const hasRoom = all + usageOf(this.principal) < MAX_REMEMBERED;
    return hasRoom ? null : Outcome.invalid(Mistake.TooManyIdempotencyKeys);
  }

  remember(outcome: Outcome, now: u64): void {
    const value = outcome.write(new Writer().fixed(this.actionHash)).view();
    const expiry = new Writer().u8(Table.EXPIRIES).bigEndian64(now + LIFETIME).fixed(this.id);
    let size = sizeOf(map.put(keyIn(Table.OUTCOMES, this.id), value));
    size += sizeOf(map.put(expiry.view(), EMPTY));
    setUsage(this.principal, usageOf(this.principal) + size);
  }
}

export function nextExpiry(): Time | null {
  const entry = firstIn(Table.EXPIRIES);
  return entry ? new Time(timeOf(entry)) : null;
}

export function forgetExpired(now: u64): void {
  while (map.journal.length < FORGET_BUDGET) {
    const entry = firstIn(Table.EXPIRIES);
    if (!entry || timeOf(entry) > now) return;
    const id = entry.key(EXPIRY_PREFIX);
    let size = map.delete(keyIn(Table.OUTCOMES, id));
    size += map.delete(entry.key());
    const principal = new Reader(id).bytes();
    setUsage(principal, usageOf(principal) - size);
  }
}

function timeOf(expiry: Entry): u64 {
  return bswap(new Reader(expiry.key(1)).u64());
}

function usageOf(principal: Uint8Array): u64 {
  return readValue(keyIn(Table.OUTCOME_SIZES, principal)).u64();
}

function setUsage(principal: Uint8Array, usage: u64): void {
  const key = keyIn(Table.OUTCOME_SIZES, principal);
  if (usage == 0) map.delete(key);
  else map.put(key, new Writer().u64(usage).view());
}
