// Records: each slot's writes and a stretch of the sweep, sealed and chained.

import { EMPTY, ascii, equal } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH, hash, hmac, seal } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { ClusterKeys } from "./key";
import { Item, map, writePut } from "./map";

const RECORD_LABEL: Uint8Array = ascii("splitbft record");
/** Bytes swept for each byte written. */
const SWEEP_PACE: i64 = 2;

export class Link {
  static read(reader: Reader): Link {
    return new Link(reader.u64(), reader.fixed(DIGEST_LENGTH).slice());
  }

  constructor(readonly height: u64, readonly digest: Uint8Array) {}

  equals(other: Link): bool {
    return this.height == other.height && equal(this.digest, other.digest);
  }

  write(writer: Writer): Writer {
    return writer.u64(this.height).fixed(this.digest);
  }
}

/** A walk that cycles through the map, so that any run of records over one pass is a snapshot. */
export class Sweep {
  /** It keeps no view of the reader's bytes, which may be a whole record. */
  static read(reader: Reader): Sweep {
    const cursor = reader.bytes().slice();
    return new Sweep(cursor, i64(reader.u64()), Link.read(reader), Link.read(reader));
  }

  constructor(
    private cursor: Uint8Array,
    private balance: i64,
    private passBase: Link,
    public snapshotBase: Link
  ) {}

  /** Appends to a journal the stretch that it pays for, and the End. */
  advance(head: Link, items: Writer): void {
    this.balance += SWEEP_PACE * i64(items.length);
    if (this.cursor.length == 0) this.passBase = head;
    const entries = map.seek(this.cursor);
    let entry = entries.next();
    while (entry && this.balance > 0) {
      const before = items.length;
      writePut(entry, items);
      this.balance -= i64(items.length - before);
      entry = entries.next();
    }
    if (entry) {
      this.cursor = entry.key();
    } else {
      this.cursor = EMPTY;
      this.balance = 0;
      this.snapshotBase = this.passBase;
    }
    items.u8(Item.End).bytes(this.cursor).u64(this.balance);
    this.snapshotBase.write(this.passBase.write(items));
  }
}

export class Record {
  static read(reader: Reader): Record {
    const start = reader.position;
    reader.version();
    reader.u32(); // The secret's generation: a record of another does not unseal.
    const previous = Link.read(reader);
    reader.skip(DIGEST_LENGTH); // The nonce.
    return new Record(reader.since(start), previous, reader.bytes());
  }

  constructor(
    readonly header: Uint8Array, readonly previous: Link, readonly ciphertext: Uint8Array
  ) {}

  link(): Link {
    return new Link(this.previous.height + 1, hash(RECORD_LABEL, this.header, this.ciphertext));
  }

  write(writer: Writer): void {
    writer.fixed(this.header).bytes(this.ciphertext);
  }
}

/** The end of the chain of records. */
export class Chain {
  sweep: Sweep;

  constructor(public head: Link) {
    this.sweep = new Sweep(EMPTY, 0, head, head);
  }

  /** Turns the journal into the next record. */
  append(keys: ClusterKeys): Record {
    map.settle();
    this.sweep.advance(this.head, map.journal);
    const plain = map.journal.view();
    const previous = this.head.write(new Writer()).view();
    // An unkeyed digest of the plaintext would let a host test its guesses (R9).
    const nonce = hmac(keys.recordNonce, previous, plain);
    const header = new Writer().version().u32(keys.generation).fixed(previous).fixed(nonce).view();
    const record = new Record(header, this.head, seal(keys.record, header, plain));
    map.journal.clear();
    this.head = record.link();
    return record;
  }
}
