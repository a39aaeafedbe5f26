// The fixed-width little-endian encoding of docs/protocol.md.

import { EMPTY, MIB, copy, unfilled } from "./bytes";

const VERSION: u16 = 1;
/** A writer that one large message stretched beyond this gives the memory back when cleared. */
const MAX_IDLE_CAPACITY: i32 = 4 * MIB;

/**
 * Decodes from a byte string, into views of it. After the first failure every read gives zero or
 * nothing, so a decoder reads straight on, and its caller asks `finished` before it uses any field.
 */
export class Reader {
  ok: bool = true;
  position: i32 = 0;

  constructor(private readonly source: Uint8Array) {}

  /** Whether all reads were good, and used every byte. */
  get finished(): bool {
    return this.ok && this.position == this.source.length;
  }

  fail(): void {
    this.ok = false;
  }

  /** Passes over `length` bytes, if there are so many. */
  skip(length: u64): bool {
    if (length > u64(this.source.length - this.position)) this.fail();
    if (this.ok) this.position += i32(length);
    return this.ok;
  }

  /** All that was read from `start` on. */
  since(start: i32): Uint8Array {
    return this.source.subarray(start, this.position);
  }

  u8(): u8 {
    return this.integer<u8>();
  }

  u32(): u32 {
    return this.integer<u32>();
  }

  u64(): u64 {
    return this.integer<u64>();
  }

  /** The tag of a variant that has `count` cases. */
  tag(count: u8): u8 {
    const tag = this.u8();
    if (tag >= count) this.fail();
    return this.ok ? tag : 0;
  }

  /** A `bool`, or the tag of an option. */
  flag(): bool {
    return this.tag(2) == 1;
  }

  version(): void {
    if (this.integer<u16>() != VERSION) this.fail();
  }

  /** The count of a list that may have at most `limit` elements. */
  count(limit: i32): i32 {
    const count = this.u32();
    if (count > u32(limit)) this.fail();
    return this.ok ? i32(count) : 0;
  }

  fixed(length: u64): Uint8Array {
    const start = this.position;
    return this.skip(length) ? this.since(start) : EMPTY;
  }

  bytes(): Uint8Array {
    return this.fixed(this.u32());
  }

  optionalFixed(length: u64): Uint8Array | null {
    return this.flag() ? this.fixed(length) : null;
  }

  optionalBytes(): Uint8Array | null {
    return this.flag() ? this.bytes() : null;
  }

  @inline
  private integer<T extends number>(): T {
    const start = this.source.dataStart + usize(this.position);
    return this.skip(sizeof<T>()) ? load<T>(start) : <T>0;
  }
}

/** Encodes into a buffer that grows. Calls chain. */
export class Writer {
  length: i32 = 0;
  private buffer: Uint8Array;

  constructor(capacity: i32 = 128) {
    this.buffer = unfilled(capacity);
  }

  /** What has been written. The view is good until the writer is cleared or cut. */
  view(): Uint8Array {
    return this.buffer.subarray(0, this.length);
  }

  /** Where the bytes are, until more are written. */
  get address(): usize {
    return this.buffer.dataStart;
  }

  clear(): Writer {
    this.length = 0;
    if (this.buffer.length > MAX_IDLE_CAPACITY) this.buffer = EMPTY;
    return this;
  }

  @inline
  u8(value: u32): Writer {
    store<u8>(this.extend(1), value);
    return this;
  }

  u32(value: u32): Writer {
    store<u32>(this.extend(4), value);
    return this;
  }

  u64(value: u64): Writer {
    store<u64>(this.extend(8), value);
    return this;
  }

  bigEndian32(value: u32): Writer {
    return this.u32(bswap(value));
  }

  bigEndian64(value: u64): Writer {
    return this.u64(bswap(value));
  }

  /** Fills in a length or count that was not known when its place was written. */
  setU32(position: i32, value: u32): void {
    assert(position >= 0 && position <= this.length - 4);
    store<u32>(this.address + usize(position), value);
  }

  flag(value: bool): Writer {
    return this.u8(value ? 1 : 0);
  }

  version(): Writer {
    return this.u8(VERSION).u8(VERSION >> 8);
  }

  fixed(bytes: Uint8Array): Writer {
    copy(this.extend(bytes.length), bytes.dataStart, bytes.length);
    return this;
  }

  bytes(bytes: Uint8Array): Writer {
    return this.range(bytes.dataStart, bytes.length);
  }

  /** Encodes a range of memory as `bytes`. */
  range(start: usize, length: i32): Writer {
    const target = this.extend(4 + length);
    store<u32>(target, length);
    copy(target + 4, start, length);
    return this;
  }

  optionalFixed(bytes: Uint8Array | null): Writer {
    return bytes ? this.flag(true).fixed(bytes) : this.flag(false);
  }

  /** A list of elements that are encoded already. */
  list(elements: Uint8Array[]): Writer {
    this.u32(elements.length);
    for (let index = 0; index < elements.length; index++) this.fixed(elements[index]);
    return this;
  }

  /** Adds `length` bytes for the caller to fill, and gives their address. */
  @inline
  private extend(length: i32): usize {
    const start = this.length;
    if (u32(length) > u32(this.buffer.length - start)) this.grow(start + length);
    this.length = start + length;
    return this.address + usize(start);
  }

  private grow(needed: i32): void {
    assert(needed > this.length);
    const buffer = unfilled(needed + (needed >> 1));
    copy(buffer.dataStart, this.address, this.length);
    this.buffer = buffer;
  }
}
