// An entry of the map, outside the collector's heap.

import { compareRanges, copy, copyOf } from "../../support/assemblyscript/bytes";
import { Writer } from "../../support/assemblyscript/encoding";
import { Block, allocate, release } from "./heap";

/** A key and its value in one block. It never changes: a put makes another. */
@unmanaged
export class Entry {
  keyLength: i32;
  valueLength: i32;

  static create(key: Uint8Array, value: Uint8Array): Entry {
    const block = allocate(offsetof<Entry>() + key.length + value.length);
    const entry = changetype<Entry>(block.contents);
    entry.keyLength = key.length;
    entry.valueLength = value.length;
    copy(entry.keyStart, key.dataStart, key.length);
    copy(entry.valueStart, value.dataStart, value.length);
    return entry;
  }

  get keyStart(): usize {
    return changetype<usize>(this) + offsetof<Entry>();
  }

  get valueStart(): usize {
    return this.keyStart + usize(this.keyLength);
  }

  /** The key's first byte. Only a faulty import has the empty key, which counts as 0. */
  get table(): u8 {
    return this.keyLength > 0 ? load<u8>(this.keyStart) : 0;
  }

  /** A copy of the key, without its first `skipped` bytes. */
  key(skipped: i32 = 0): Uint8Array {
    assert(skipped <= this.keyLength);
    return copyOf(this.keyStart + usize(skipped), this.keyLength - skipped);
  }

  /** A copy of the value, cut to `limit` bytes. */
  value(limit: u32 = u32.MAX_VALUE): Uint8Array {
    return copyOf(this.valueStart, min(u32(this.valueLength), limit));
  }

  /** One field of the value, for a search that could not afford to copy each. */
  numberAt(offset: i32): u64 {
    assert(offset + 8 <= this.valueLength);
    return load<u64>(this.valueStart + usize(offset));
  }

  /** Encodes the key as `bytes`, without its first `skipped`. */
  writeKey(writer: Writer, skipped: i32 = 0): void {
    writer.range(this.keyStart + usize(skipped), this.keyLength - skipped);
  }

  /** Encodes the value as `bytes`, cut to `limit`. */
  writeValue(writer: Writer, limit: u32 = u32.MAX_VALUE): void {
    writer.range(this.valueStart, min(u32(this.valueLength), limit));
  }

  isBelow(key: Uint8Array): bool {
    return this.compareTo(key.dataStart, key.length) < 0;
  }

  /** Orders this entry's key against another, as unsigned bytes (R21). */
  compareTo(key: usize, length: i32): i32 {
    return compareRanges(this.keyStart, this.keyLength, key, length);
  }

  free(): void {
    release(Block.holding(changetype<usize>(this)));
  }
}
