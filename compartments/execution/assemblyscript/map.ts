// The one ordered map that holds all state, with its journal and the undoing of writes.

import { prefixEnd } from "../../support/assemblyscript/bytes";
import { Writer } from "../../support/assemblyscript/encoding";
import { Entry } from "./entry";
import { Cursor, Tree } from "./tree";

export const enum Item {
  Delete = 0,
  Put = 1,
  End = 2,
}

/** What an entry counts for beyond its bytes. Sizes are logical, so all agree on them (R21). */
const ENTRY_OVERHEAD: i32 = 128;
const TABLES: i32 = 256;

export function sizeOf(entry: Entry): u64 {
  return u64(entry.keyLength + entry.valueLength + ENTRY_OVERHEAD);
}

export function writePut(entry: Entry, items: Writer): void {
  entry.writeKey(items.u8(Item.Put));
  entry.writeValue(items);
}

/** A state to which `undo` can return, until the next `settle`. */
export class Mark {
  constructor(readonly writes: i32, readonly journalLength: i32) {}
}

/** An entry that it gives out is good until the next `undo`, `settle` or write of an import. */
export class OrderedMap {
  /** The encoded items of every write since the last record. */
  readonly journal: Writer = new Writer();
  totalSize: u64 = 0;
  private readonly tree: Tree = new Tree();
  private readonly sizes: Uint64Array = new Uint64Array(TABLES);
  private readonly counts: Int32Array = new Int32Array(TABLES);
  private readonly revisions: Uint64Array = new Uint64Array(TABLES);
  /** For each write that is not settled, the entry that it added and the one that it displaced. */
  private readonly added: Array<Entry | null> = [];
  private readonly displaced: Array<Entry | null> = [];

  sizeOfTable(table: u8): u64 {
    return this.sizes[table];
  }

  countOfTable(table: u8): i32 {
    return this.counts[table];
  }

  /** A number that rises whenever the table changes. */
  revisionOfTable(table: u8): u64 {
    return this.revisions[table];
  }

  find(key: Uint8Array): Entry | null {
    return this.tree.find(key);
  }

  has(key: Uint8Array): bool {
    return this.tree.find(key) != null;
  }

  seek(key: Uint8Array): Cursor {
    return this.tree.seek(key);
  }

  /** The first entry whose key begins with `prefix`, which begins with a table's letter. */
  first(prefix: Uint8Array): Entry | null {
    const entry = this.seek(prefix).next();
    return entry && entry.isBelow(prefixEnd(prefix)!) ? entry : null;
  }

  put(key: Uint8Array, value: Uint8Array): Entry {
    const entry = Entry.create(key, value);
    writePut(entry, this.journal);
    this.added.push(entry);
    this.displaced.push(this.insert(entry));
    return entry;
  }

  /** Gives the size that it freed. */
  delete(key: Uint8Array): u64 {
    const removed = this.remove(key.dataStart, key.length);
    if (!removed) return 0;
    this.journal.u8(Item.Delete).bytes(key);
    this.added.push(null);
    this.displaced.push(removed);
    return sizeOf(removed);
  }

  mark(): Mark {
    return new Mark(this.added.length, this.journal.length);
  }

  undo(mark: Mark): void {
    while (this.added.length > mark.writes) {
      const added = this.added.pop();
      const displaced = this.displaced.pop();
      if (displaced) this.insert(displaced);
      else if (added) this.remove(added.keyStart, added.keyLength);
      if (added) added.free();
    }
    this.journal.length = mark.journalLength;
  }

  /** Makes all writes final, and frees what they displaced. */
  settle(): void {
    this.added.length = 0;
    while (this.displaced.length > 0) discard(this.displaced.pop());
  }

  importPut(key: Uint8Array, value: Uint8Array): void {
    discard(this.insert(Entry.create(key, value)));
  }

  importDelete(key: Uint8Array): void {
    discard(this.remove(key.dataStart, key.length));
  }

  /** Empties the map and the journal. */
  clear(): void {
    this.settle();
    this.tree.clear();
    this.journal.clear();
    this.totalSize = 0;
    this.sizes.fill(0);
    this.counts.fill(0);
    for (let table = 0; table < TABLES; table++) this.revisions[table]++;
  }

  private insert(entry: Entry): Entry | null {
    const displaced = this.tree.insert(entry);
    this.account(entry, 1);
    if (displaced) this.account(displaced, -1);
    return displaced;
  }

  private remove(key: usize, length: i32): Entry | null {
    const removed = this.tree.remove(key, length);
    if (removed) this.account(removed, -1);
    return removed;
  }

  private account(entry: Entry, sign: i32): void {
    const table = entry.table;
    const change = i64(sizeOf(entry)) * sign;
    this.totalSize += change;
    this.sizes[table] += change;
    this.counts[table] += sign;
    this.revisions[table]++;
  }
}

function discard(entry: Entry | null): void {
  if (entry) entry.free();
}

/** A keep has one state. Services reach it from the runner's callback, which carries no context. */
export const map: OrderedMap = new OrderedMap();
