// Byte strings.

export const KIB: i32 = 1024;
export const MIB: i32 = 1024 * KIB;

export const EMPTY: Uint8Array = new Uint8Array(0);

export function ascii(text: string): Uint8Array {
  return Uint8Array.wrap(String.UTF8.encode(text));
}

export function join(first: Uint8Array, second: Uint8Array): Uint8Array {
  const joined = new Uint8Array(first.length + second.length);
  joined.set(first);
  joined.set(second, first.length);
  return joined;
}

/** Orders byte strings as unsigned bytes, a prefix first (R21). */
export function compare(left: Uint8Array, right: Uint8Array): i32 {
  const order = memory.compare(left.dataStart, right.dataStart, min(left.length, right.length));
  return order != 0 ? order : left.length - right.length;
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
  return memory.compare(bytes.dataStart, prefix.dataStart, prefix.length) == 0;
}

/** The least string above all that begin with `prefix`, or null if there is none. */
export function prefixEnd(prefix: Uint8Array): Uint8Array | null {
  let length = prefix.length;
  while (length > 0 && prefix[length - 1] == 0xff) length--;
  if (length == 0) return null;
  const end = prefix.slice(0, length);
  end[length - 1] += 1;
  return end;
}
