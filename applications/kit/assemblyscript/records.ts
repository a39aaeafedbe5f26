// Records, whose fields are confidential unless they are declared public.

import { publish } from "./cluster";
import { EMPTY, Entry, Reader, Writer, bytes, replace, text } from "./encoding";
import * as store from "./store";

const VERSION: u64 = 1;

/** Is shown each field of a record in turn, and gives back the value that it should have. */
export abstract class Fields {
  text(name: string, value: string): string {
    return this.onText(name, value, false);
  }

  number(name: string, value: u64): u64 {
    return this.onNumber(name, value, false);
  }

  publicText(name: string, value: string): string {
    return this.onText(name, value, true);
  }

  publicNumber(name: string, value: u64): u64 {
    return this.onNumber(name, value, true);
  }

  protected abstract onText(name: string, value: string, isPublic: bool): string;
  protected abstract onNumber(name: string, value: u64, isPublic: bool): u64;
}

class Encoder extends Fields {
  private readonly pairs: Writer = new Writer();
  private count: u32 = 0;

  finish(): Uint8Array {
    return new Writer().integer(VERSION, 1).integer(this.count, 4).raw(this.pairs.finish()).finish();
  }

  protected onText(name: string, value: string, _isPublic: bool): string {
    this.add(name, new Writer().bytes(bytes(value)));
    return value;
  }

  protected onNumber(name: string, value: u64, _isPublic: bool): u64 {
    this.add(name, new Writer().integer(value, 8));
    return value;
  }

  private add(name: string, value: Writer): void {
    this.pairs.bytes(bytes(name)).bytes(value.finish());
    this.count++;
  }
}

class Decoder extends Fields {
  /** One for each stored field that was asked for. */
  private readonly readers: Reader[] = [];

  constructor(private readonly stored: Entry[]) {
    super();
  }

  get hasReadAll(): bool {
    const isDone = this.readers.every((reader: Reader) => !reader.failed && reader.rest.length == 0);
    return isDone && this.readers.length == this.stored.length;
  }

  protected onText(name: string, _value: string, _isPublic: bool): string {
    return text(this.find(name).bytes());
  }

  protected onNumber(name: string, _value: u64, _isPublic: bool): u64 {
    return this.find(name).integer(8);
  }

  private find(name: string): Reader {
    for (let index = 0; index < this.stored.length; index++) {
      if (text(this.stored[index].key) != name) continue;
      this.readers.push(new Reader(this.stored[index].value));
      return this.readers.at(-1);
    }
    return new Reader(EMPTY);
  }
}

function escape(code: i32): string | null {
  if (code == 0x22 || code == 0x5c) return "\\" + String.fromCharCode(code);
  return code < 0x20 ? "\\u" + code.toString(16).padStart(4, "0") : null;
}

class Json extends Fields {
  readonly members: string[] = [];

  constructor(readonly onlyPublic: bool) {
    super();
  }

  protected onText(name: string, value: string, isPublic: bool): string {
    if (isPublic || !this.onlyPublic) this.members.push(`"${name}":"${replace(value, escape)}"`);
    return value;
  }

  protected onNumber(name: string, value: u64, isPublic: bool): u64 {
    if (isPublic || !this.onlyPublic) this.members.push(`"${name}":${value}`);
    return value;
  }
}

/**
 * It is stored under its kind, a slash and its key. Fields are stored by name, and one that an
 * older record lacks loads as empty or zero.
 */
export abstract class StoredRecord {
  /** Its name in the store and in the ledger. */
  abstract kind(): string;
  /** One line for each field, such as `this.id = fields.publicText("id", this.id)`. */
  abstract describe(fields: Fields): void;

  /** Whether there was one to load. */
  load(key: string): bool {
    const value = store.get(this.place(key));
    if (value) this.decode(value);
    return value != null;
  }

  /** Stores it, and publishes its public fields if it has any. The key is not published. */
  save(key: string): void {
    const encoder = new Encoder();
    this.describe(encoder);
    store.put(this.place(key), encoder.finish());
    this.announce("saved");
  }

  /** Loads it, deletes it, and publishes that with its public fields. */
  remove(key: string): void {
    if (!this.load(key)) return;
    store.remove(this.place(key));
    this.announce("removed");
  }

  /** With the confidential fields too, unless `onlyPublic`. */
  toJson(onlyPublic: bool = false): string {
    const json = new Json(onlyPublic);
    this.describe(json);
    return `{${json.members.join(",")}}`;
  }

  place(key: string): Uint8Array {
    return bytes(`${this.kind()}/${key}`);
  }

  decode(value: Uint8Array): void {
    const reader = new Reader(value);
    const isKnown = reader.integer(1) == VERSION, decoder = new Decoder(reader.entries());
    this.describe(decoder);
    if (!isKnown || reader.failed || !decoder.hasReadAll) {
      throw new Error("a stored record does not fit its declaration");
    }
  }

  private announce(event: string): void {
    const fields = this.toJson(true);
    if (fields != "{}") publish(bytes(`{"${event}":"${this.kind()}","fields":${fields}}`));
  }
}

/** The records whose keys start with `prefix`, in order of key. */
export function list<T extends StoredRecord>(prefix: string): T[] {
  const entries = store.scanPrefix(instantiate<T>().place(prefix));
  const records: T[] = [];
  for (let index = 0; index < entries.length; index++) {
    records.push(instantiate<T>());
    records[index].decode(entries[index].value);
  }
  return records;
}
