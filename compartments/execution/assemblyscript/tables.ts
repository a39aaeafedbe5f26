// The tables of the map, and their keys.

import { EMPTY, equal } from "../../support/assemblyscript/bytes";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Entry } from "./entry";
import { map } from "./map";

/** A key's first byte. */
export namespace Table {
  export const APPLICATIONS: u8 = 0x61; // a
  export const LAST_NUMBER: u8 = 0x62; // b
  export const CLOCK: u8 = 0x63; // c
  export const DATA: u8 = 0x64; // d
  export const ROSTER: u8 = 0x65; // e
  export const REMOVED: u8 = 0x67; // g
  export const OUTCOMES: u8 = 0x69; // i
  export const KEYS: u8 = 0x6b; // k
  export const LEDGER: u8 = 0x6c; // l
  export const CODE: u8 = 0x6d; // m
  export const NEXT_REPLY: u8 = 0x6e; // n
  export const PRINCIPALS: u8 = 0x70; // p
  export const REPLIES: u8 = 0x72; // r
  export const SESSIONS: u8 = 0x73; // s
  export const OUTCOME_SIZES: u8 = 0x75; // u
  export const EXPIRIES: u8 = 0x78; // x
}

/** The length of a `numberedKey`. */
export const NUMBERED_KEY_LENGTH: i32 = 5;

export function keyIn(table: u8, rest: Uint8Array = EMPTY): Uint8Array {
  return new Writer(1 + rest.length).u8(table).fixed(rest).view();
}

export function numberedKey(table: u8, number: u32): Uint8Array {
  return new Writer(NUMBERED_KEY_LENGTH).u8(table).bigEndian32(number).view();
}

export function firstIn(table: u8): Entry | null {
  return map.first(keyIn(table));
}

export function entriesIn(table: u8): Entry[] {
  const cursor = map.seek(keyIn(table));
  const entries: Entry[] = [];
  for (let left = map.countOfTable(table); left > 0; left--) entries.push(cursor.next()!);
  return entries;
}

/** Reads a value that may be absent. All its fields are then zero or empty. */
export function readValue(key: Uint8Array): Reader {
  const entry = map.find(key);
  return new Reader(entry ? entry.value() : EMPTY);
}

/** What counts toward the quota (R21). */
export function held(): u64 {
  return map.sizeOfTable(Table.DATA) + map.sizeOfTable(Table.CODE);
}

/** The most values that a `DecodedTable` keeps, since each costs the collector time. */
const MAX_DECODED: i32 = 128;

/** A table that every operation reads. Its values stay decoded until it changes. */
export class DecodedTable<T> {
  private readonly decoded: Map<usize, T> = new Map<usize, T>();
  private revision: u64 = 0;
  /** The operations of a bundle mostly ask for one name, so the last that was found is at hand. */
  private lastName: Uint8Array = EMPTY;
  private last: T | null = null;

  constructor(private readonly table: u8, private readonly decode: (entry: Entry) => T) {}

  find(name: Uint8Array): T | null {
    this.dropIfStale();
    if (this.last && equal(name, this.lastName)) return this.last;
    const key = keyIn(this.table, name);
    const entry = map.find(key);
    if (!entry) return null;
    this.lastName = key.subarray(1);
    this.last = this.valueOf(entry);
    return this.last;
  }

  all(): T[] {
    this.dropIfStale();
    const entries = entriesIn(this.table);
    const values: T[] = [];
    for (let index = 0; index < entries.length; index++) values.push(this.valueOf(entries[index]));
    return values;
  }

  private dropIfStale(): void {
    const revision = map.revisionOfTable(this.table);
    if (revision == this.revision && this.decoded.size <= MAX_DECODED) return;
    this.revision = revision;
    this.decoded.clear();
    this.last = null;
  }

  private valueOf(entry: Entry): T {
    const address = entry.keyStart;
    if (!this.decoded.has(address)) this.decoded.set(address, this.decode(entry));
    return this.decoded.get(address);
  }
}
