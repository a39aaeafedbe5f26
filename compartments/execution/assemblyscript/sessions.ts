// Client sessions, and the cache of replies that makes a retry safe (R12, R14).

import { MIB, equal } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH, KEY_LENGTH } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Reply } from "./answers";
import { Entry } from "./entry";
import { map } from "./map";
import { Table, entriesIn, firstIn, keyIn, readValue } from "./tables";

export const SESSION_ID_LENGTH: i32 = 16;
/** How far above its floor a bundle's number may be. */
export const NUMBER_WINDOW: i32 = 16;

const MAX_SESSIONS: i32 = 4096;
const MAX_REPLIES_SIZE: u64 = 64 * MIB;
const LAST_USED_OFFSET: i32 = SESSION_ID_LENGTH + KEY_LENGTH;
/** A cached reply comes after its request's digest and its own length. */
const REPLY_OFFSET: i32 = DIGEST_LENGTH + 4;

/** A bundle number that has run, and where its reply was cached. */
export class UsedNumber {
  constructor(readonly number: u64, readonly sequence: u64) {}

  /** The cached reply, if it is still there and answered this very request. */
  replyTo(requestDigest: Uint8Array): CachedReply | null {
    const entry = map.find(replyKey(this.sequence));
    if (!entry || !equal(entry.value(DIGEST_LENGTH), requestDigest)) return null;
    return new CachedReply(entry);
  }
}

/** It is copied only when it is to be sent, since a batch may repeat a bundle many times (R4). */
export class CachedReply {
  constructor(private readonly entry: Entry) {}

  get isDenied(): bool {
    return Reply.isDenied(this.entry.value(REPLY_OFFSET + 1).subarray(REPLY_OFFSET));
  }

  bytes(): Uint8Array {
    return this.entry.value().subarray(REPLY_OFFSET);
  }
}

export class Session {
  static find(sessionKey: Uint8Array): Session | null {
    const entry = map.find(keyIn(Table.SESSIONS, sessionKey));
    return entry ? Session.decode(entry) : null;
  }

  static open(sessionKey: Uint8Array, id: Uint8Array, principal: Uint8Array, lastUsed: u64): void {
    if (map.countOfTable(Table.SESSIONS) >= MAX_SESSIONS) Session.decode(leastUsed()).evict();
    new Session(keyIn(Table.SESSIONS, sessionKey), id, principal, 0, []).save(lastUsed);
  }

  private static decode(entry: Entry): Session {
    const reader = new Reader(entry.value());
    const id = reader.fixed(SESSION_ID_LENGTH);
    const principal = reader.fixed(KEY_LENGTH);
    reader.u64(); // When it was last used, which `save` sets anew.
    const floor = reader.u64();
    const used: UsedNumber[] = [];
    for (let left = reader.count(NUMBER_WINDOW); left > 0; left--) {
      used.push(new UsedNumber(reader.u64(), reader.u64()));
    }
    assert(reader.finished);
    return new Session(entry.key(), id, principal, floor, used);
  }

  private constructor(
    private readonly mapKey: Uint8Array,
    readonly id: Uint8Array,
    /** The key that signs its bundles. */
    readonly principal: Uint8Array,
    public floor: u64,
    private used: UsedNumber[]
  ) {}

  findUsed(number: u64): UsedNumber | null {
    for (let index = 0; index < this.used.length; index++) {
      if (this.used[index].number == number) return this.used[index];
    }
    return null;
  }

  /** The client waits for no number below `floor`, so their replies can go. */
  raiseFloor(floor: u64): void {
    this.floor = max(this.floor, floor);
    const awaited: UsedNumber[] = [];
    for (let index = 0; index < this.used.length; index++) {
      const used = this.used[index];
      if (used.number < this.floor) map.delete(replyKey(used.sequence));
      else awaited.push(used);
    }
    this.used = awaited;
  }

  /** The number stays used after its reply is dropped, so it never runs twice. */
  use(number: u64, requestDigest: Uint8Array, reply: Uint8Array): void {
    const counter = keyIn(Table.NEXT_REPLY);
    const sequence = readValue(counter).u64();
    map.put(counter, new Writer().u64(sequence + 1).view());
    map.put(replyKey(sequence), new Writer().fixed(requestDigest).bytes(reply).view());
    this.used.push(new UsedNumber(number, sequence));
    while (map.sizeOfTable(Table.REPLIES) > MAX_REPLIES_SIZE) {
      map.delete(firstIn(Table.REPLIES)!.key());
    }
  }

  save(lastUsed: u64): void {
    const value = new Writer().fixed(this.id).fixed(this.principal).u64(lastUsed).u64(this.floor);
    value.u32(this.used.length);
    for (let index = 0; index < this.used.length; index++) {
      value.u64(this.used[index].number).u64(this.used[index].sequence);
    }
    map.put(this.mapKey, value.view());
  }

  private evict(): void {
    this.used.forEach((used: UsedNumber): void => {
      map.delete(replyKey(used.sequence));
    });
    map.delete(this.mapKey);
  }
}

function replyKey(sequence: u64): Uint8Array {
  return new Writer().u8(Table.REPLIES).bigEndian64(sequence).view();
}

function leastUsed(): Entry {
  const entries = entriesIn(Table.SESSIONS);
  let least = entries[0];
  for (let index = 1; index < entries.length; index++) {
    const entry = entries[index];
    if (entry.numberAt(LAST_USED_OFFSET) < least.numberAt(LAST_USED_OFFSET)) least = entry;
  }
  return least;
}
