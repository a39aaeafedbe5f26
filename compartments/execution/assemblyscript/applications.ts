// The table of applications, and the purging of those that were removed.

import { KIB } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Time, writeOptionalTime } from "./clock";
import { Entry } from "./entry";
import { map } from "./map";
import { STORE } from "./names";
import { DecodedTable, Table, firstIn, keyIn, numberedKey } from "./tables";

/** A batch purges while its journal is shorter than this. */
const PURGE_BUDGET: i32 = 128 * KIB;

/** It never changes, since `registry` shares it among all who ask. */
export class Application {
  /** What each key of its data begins with. */
  readonly dataPrefix: Uint8Array;

  constructor(
    readonly name: Uint8Array,
    readonly number: u32,
    readonly version: u32,
    /** The hash of its code, or null for a built-in. */
    readonly module: Uint8Array | null,
    readonly wakeAt: Time | null
  ) {
    this.dataPrefix = numberedKey(Table.DATA, number);
  }

  /** A deployed application gets less, so it cannot take the room that the store's deletes need. */
  ceiling(quota: u64): u64 {
    return quota + (this.module ? quota / 16 : quota / 8);
  }

  upgraded(module: Uint8Array): Application {
    return new Application(this.name, this.number, this.version + 1, module, this.wakeAt);
  }

  waking(wakeAt: Time | null): Application {
    return new Application(this.name, this.number, this.version, this.module, wakeAt);
  }

  save(): void {
    const value = new Writer().u32(this.number).u32(this.version).optionalFixed(this.module);
    map.put(keyIn(Table.APPLICATIONS, this.name), writeOptionalTime(this.wakeAt, value).view());
  }
}

function decodeApplication(entry: Entry): Application {
  const reader = new Reader(entry.value());
  const number = reader.u32();
  const version = reader.u32();
  const module = reader.optionalFixed(DIGEST_LENGTH);
  const wakeAt = reader.flag() ? new Time(reader.u64()) : null;
  assert(reader.finished);
  return new Application(entry.key(1), number, version, module, wakeAt);
}

export const registry: DecodedTable<Application> = new DecodedTable<Application>(
  Table.APPLICATIONS, decodeApplication
);

export function installBuiltIns(): void {
  new Application(STORE, 0, 1, null, null).save();
}

/** Deletes some of the data that removed applications left. */
export function purge(): void {
  while (map.journal.length < PURGE_BUDGET) {
    const removed = firstIn(Table.REMOVED);
    if (!removed) return;
    const data = map.first(keyIn(Table.DATA, removed.key(1)));
    map.delete(data ? data.key() : removed.key());
  }
}
