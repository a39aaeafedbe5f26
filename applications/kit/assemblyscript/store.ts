// The application's own ordered map.

import { Entry, Reader, Writer } from "./encoding";
import { Service, ask, writeRange } from "./imports";

export function get(key: Uint8Array): Uint8Array | null {
  return ask(Service.Get, key);
}

export function put(key: Uint8Array, value: Uint8Array): void {
  ask(Service.Put, key, value);
}

export function remove(key: Uint8Array): void {
  ask(Service.Delete, key);
}

/** From `start` to before `end`. It may stop early, so only an empty result means the end. */
export function scan(
  start: Uint8Array, end: Uint8Array | null, descending: bool = false, limit: u32 = u32.MAX_VALUE
): Entry[] {
  const request = writeRange(new Writer(), start, end).integer(u64(descending), 1);
  request.integer(limit, 4).integer(u32.MAX_VALUE, 4);
  return new Reader(ask(Service.Scan, request.finish())!).entries();
}

/** Every entry whose key starts with `prefix`. */
export function scanPrefix(prefix: Uint8Array): Entry[] {
  const last = prefix.findLastIndex((byte: u8) => byte != 0xff);
  const end: Uint8Array | null = last < 0 ? null : prefix.slice(0, last + 1);
  if (end) end[last] = end[last] + 1;
  let all: Entry[] = [];
  for (let page = scan(prefix, end); page.length > 0; ) {
    all = all.concat(page);
    page = scan(new Writer().raw(all.at(-1).key).integer(0, 1).finish(), end);
  }
  return all;
}
