// The fixed-width little-endian encoding of docs/protocol.md.

import { EMPTY, MIB } from "./bytes";

const VERSION: u16 = 1;
const LITTLE_ENDIAN: bool = true;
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
    return u8(this.integer(1));
  }

  u32(): u32 {
    return u32(this.integer(4));
  }

  u64(): u64 {
    return this.integer(8);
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
    if (this.integer(2) != VERSION) this.fail();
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

  private integer(width: i32): u64 {
    const start = this.position;
    if (!this.skip(width)) return 0;
    let value: u64 = 0;
    for (let index = start + width - 1; index >= start; index--) {
      value = (value << 8) | u64(this.source[index]);
    }
    return value;
  }
}

/** Encodes into a buffer that grows. Calls chain. */
export class Writer {
  length: i32 = 0;
  private buffer: Uint8Array;
  private numbers: DataView;

  constructor(capacity: i32 = 128) {
    const buffer = new Uint8Array(capacity);
    this.buffer = buffer;
    this.numbers = new DataView(buffer.buffer);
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
    if (this.buffer.length > MAX_IDLE_CAPACITY) this.resize(0);
    return this;
  }

  /** Adds `length` bytes for the caller to fill, and gives their address. */
  extend(length: i32): usize {
    const start = this.advance(length);
    return this.address + usize(start);
  }

  u8(value: u32): Writer {
    const start = this.advance(1);
    this.numbers.setUint8(start, u8(value));
    return this;
  }

  u32(value: u32): Writer {
    this.setU32(this.advance(4), value);
    return this;
  }

  u64(value: u64): Writer {
    const start = this.advance(8);
    this.numbers.setUint64(start, value, LITTLE_ENDIAN);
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
    this.numbers.setUint32(position, value, LITTLE_ENDIAN);
  }

  flag(value: bool): Writer {
    return this.u8(value ? 1 : 0);
  }

  version(): Writer {
    return this.u8(VERSION).u8(VERSION >> 8);
  }

  fixed(bytes: Uint8Array): Writer {
    const start = this.advance(bytes.length);
    this.buffer.set(bytes, start);
    return this;
  }

  bytes(bytes: Uint8Array): Writer {
    return this.u32(bytes.length).fixed(bytes);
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

  private advance(length: i32): i32 {
    const start = this.length;
    const end = start + length;
    if (end > this.buffer.length) this.resize(end + (end >> 1));
    this.length = end;
    return start;
  }

  private resize(capacity: i32): void {
    const buffer = new Uint8Array(capacity);
    buffer.set(this.view());
    this.buffer = buffer;
    this.numbers = new DataView(buffer.buffer);
  }
}
