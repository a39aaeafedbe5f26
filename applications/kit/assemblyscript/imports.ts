// The module's two imports.

import { EMPTY, Writer } from "./encoding";

export const enum Service {
  Reply, Get, Put, Delete, Scan, Time, WakeAt, Reclaim,
  Caller, Covers, Random, Call, Query, Publish, Usage,
}

@external("splitbft_app_1", "call")
declare function call(service: Service, a: usize, aLength: i32, b: usize, bLength: i32): i32;

@external("splitbft_app_1", "take")
declare function takeInto(destination: usize): void;

/** The last result, or the input before any call. */
export function take(length: i32): Uint8Array {
  const result = new Uint8Array(length);
  if (length > 0) takeInto(result.dataStart);
  return result;
}

export function ask(service: Service, a: Uint8Array = EMPTY, b: Uint8Array = EMPTY): Uint8Array | null {
  const length = call(service, a.dataStart, a.length, b.dataStart, b.length);
  return length < 0 ? null : take(length);
}

export function writeRange(writer: Writer, start: Uint8Array, end: Uint8Array | null): Writer {
  writer.bytes(start).integer(end ? 1 : 0, 1);
  return end ? writer.bytes(end) : writer;
}

const MAX_PART: i32 = 256;

/** Returns where it ends. */
function append(end: usize, part: string | null): usize {
  if (!part) return end;
  return end + String.UTF8.encodeUnsafe(changetype<usize>(part), min(part.length, MAX_PART), end);
}

/**
 * asconfig.json names this as `abort`. A cluster drops the output, and `app test` shows it.
 * The allocator aborts too, so this allocates nothing.
 */
@global
function splitbftAbort(message: string | null, file: string | null, line: u32, _column: u32): void {
  const start = memory.data(8 * MAX_PART);
  let end = append(append(start, file), ":");
  for (let power: u32 = 1_000_000_000; power > 0; power /= 10) {
    if (line >= power) store<u8>(end++, 0x30 + (line / power) % 10);
  }
  end = append(append(end, ": "), message ? message : "abort");
  call(Service.Reply, start, i32(end - start), 0, 0);
  unreachable();
}
