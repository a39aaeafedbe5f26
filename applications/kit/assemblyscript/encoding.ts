// Bytes and text, and the interface's encoding, which is Borsh.

export const EMPTY: Uint8Array = new Uint8Array(0);

/** As UTF-8. */
export function bytes(text: string): Uint8Array {
  return Uint8Array.wrap(String.UTF8.encode(text));
}

export function text(bytes: Uint8Array): string {
  return String.UTF8.decodeUnsafe(bytes.dataStart, bytes.length);
}

export function words(text: string): string[] {
  const found: string[] = [];
  for (let start = 0, end = 0; end <= text.length; end++) {
    if (end < text.length && !" \t\r\n\f".includes(text.charAt(end))) continue;
    if (end > start) found.push(text.substring(start, end));
    start = end + 1;
  }
  return found;
}

/**
 * Replaces each ASCII character for which `substitute` gives something. It is asked once for
 * each, since allocating for every character would burn an operation's fuel on one long text.
 */
export function replace(text: string, substitute: (code: i32) => string | null): string {
  const parts = new StaticArray<string | null>(128), isKnown = new StaticArray<bool>(128);
  let length = text.length;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 128) continue;
    if (!isKnown[code]) parts[code] = substitute(code);
    isKnown[code] = true;
    const part = parts[code];
    if (part != null) length += part.length - 1;
  }
  const units = new Uint16Array(length);
  for (let index = 0, end = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    const part: string | null = code < 128 ? parts[code] : null;
    if (part == null) units[end++] = u16(code);
    else for (let at = 0; at < part.length; at++) units[end++] = u16(part.charCodeAt(at));
  }
  return String.UTF16.decode(units.buffer);
}

export class Entry {
  constructor(readonly key: Uint8Array, readonly value: Uint8Array) {}
}

export class Writer {
  private parts: Uint8Array[] = [];

  raw(bytes: Uint8Array): Writer {
    this.parts.push(bytes);
    return this;
  }

  integer(value: u64, width: i32): Writer {
    const bytes = new Uint8Array(8);
    store<u64>(bytes.dataStart, value);
    return this.raw(bytes.subarray(0, width));
  }

  /** With its length before it. */
  bytes(bytes: Uint8Array): Writer {
    return this.integer(bytes.length, 4).raw(bytes);
  }

  finish(): Uint8Array {
    const all = new Uint8Array(this.parts.reduce((sum: i32, part: Uint8Array) => sum + part.length, 0));
    for (let index = 0, offset = 0; index < this.parts.length; index++) {
      all.set(this.parts[index], offset);
      offset += this.parts[index].length;
    }
    return all;
  }
}

/** Once its input is too short it has `failed`, and gives zeros and empty bytes. */
export class Reader {
  failed: bool = false;

  constructor(public rest: Uint8Array) {}

  raw(length: u64): Uint8Array {
    if (length > u64(this.rest.length)) this.failed = true;
    if (this.failed) return EMPTY;
    const taken = this.rest.subarray(0, i32(length));
    this.rest = this.rest.subarray(i32(length));
    return taken;
  }

  integer(width: i32): u64 {
    return this.raw(width).reduceRight((value: u64, byte: u8) => (value << 8) | byte, u64(0));
  }

  bytes(): Uint8Array {
    return this.raw(this.integer(4));
  }

  entries(): Entry[] {
    const entries: Entry[] = [];
    for (let left = this.integer(4); left > 0 && !this.failed; left--) {
      const key = this.bytes();
      entries.push(new Entry(key, this.bytes()));
    }
    return entries;
  }
}
