// Byte strings.

export const KIB: i32 = 1024;
export const MIB: i32 = 1024 * KIB;

/** `memory.copy` is a call into the engine, which costs more than a loop over this many bytes. */
const MAX_SHORT_COPY: usize = 64;

export const EMPTY: Uint8Array = new Uint8Array(0);

export function ascii(text: string): Uint8Array {
  return Uint8Array.wrap(String.UTF8.encode(text));
}

/** Holds whatever its memory did, so write each byte before it is read. */
export function unfilled(length: i32): Uint8Array {
  return Uint8Array.wrap(changetype<ArrayBuffer>(__new(length, idof<ArrayBuffer>())));
}

/** Copies between ranges that do not overlap. */
export function copy(target: usize, source: usize, length: i32): void {
  const size = usize(length);
  if (size > MAX_SHORT_COPY) {
    memory.copy(target, source, size);
  } else if (size >= 8) {
    const last = size - 8;
    for (let at: usize = 0; at < last; at += 8) store<u64>(target + at, load<u64>(source + at));
    store<u64>(target + last, load<u64>(source + last));
  } else {
    for (let at: usize = 0; at < size; at++) store<u8>(target + at, load<u8>(source + at));
  }
}

export function copyOf(start: usize, length: i32): Uint8Array {
  const bytes = unfilled(length);
  copy(bytes.dataStart, start, length);
  return bytes;
}

export function join(first: Uint8Array, second: Uint8Array): Uint8Array {
  const joined = unfilled(first.length + second.length);
  copy(joined.dataStart, first.dataStart, first.length);
  copy(joined.dataStart + usize(first.length), second.dataStart, second.length);
  return joined;
}

/** How many bytes two ranges have in common at their start, up to `limit`. */
@inline
export function commonLength(left: usize, right: usize, limit: i32): i32 {
  let at = 0;
  for (; at + 8 <= limit; at += 8) {
    const difference = load<u64>(left + usize(at)) ^ load<u64>(right + usize(at));
    if (difference != 0) return at + (i32(ctz(difference)) >> 3);
  }
  while (at < limit && load<u8>(left + usize(at)) == load<u8>(right + usize(at))) at++;
  return at;
}

/** Orders ranges as unsigned bytes, a prefix first (R21). */
export function compareRanges(left: usize, leftLength: i32, right: usize, rightLength: i32): i32 {
  const limit = min(leftLength, rightLength);
  const common = commonLength(left, right, limit);
  if (common == limit) return leftLength - rightLength;
  return i32(load<u8>(left + usize(common))) - i32(load<u8>(right + usize(common)));
}

export function compare(left: Uint8Array, right: Uint8Array): i32 {
  return compareRanges(left.dataStart, left.length, right.dataStart, right.length);
}

export function equal(left: Uint8Array, right: Uint8Array): bool {
  return left.length == right.length && startsWith(left, right);
}

export function equalOptions(left: Uint8Array | null, right: Uint8Array | null): bool {
  if (left && right) return equal(left, right);
  return !left && !right;
}

export function startsWith(bytes: Uint8Array, prefix: Uint8Array): bool {
  if (bytes.length < prefix.length) return false;
  return commonLength(bytes.dataStart, prefix.dataStart, prefix.length) == prefix.length;
}

/** The least string above all that begin with `prefix`, or null if there is none. */
export function prefixEnd(prefix: Uint8Array): Uint8Array | null {
  let length = prefix.length;
  while (length > 0 && prefix[length - 1] == 0xff) length--;
  if (length == 0) return null;
  const end = copyOf(prefix.dataStart, length);
  end[length - 1] += 1;
  return end;
}
