// Replies, and the keys under which a session's requests and answers are sealed (R13).

import { equal, unfilled } from "../../support/assemblyscript/bytes";
import { ExchangeKey, KEY_LENGTH, derive, seal } from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { Seat } from "../../support/assemblyscript/seat";
import { Outcome } from "./outcomes";

const enum ReplyTag {
  Opened = 0,
  Denied = 1,
  Outcomes = 2,
  Unknown = 3,
}

/** Encoded replies. */
export namespace Reply {
  export function opened(sessionId: Uint8Array): Uint8Array {
    return new Writer().u8(ReplyTag.Opened).fixed(sessionId).view();
  }

  export function denied(): Uint8Array {
    return new Writer().u8(ReplyTag.Denied).view();
  }

  export function unknown(): Uint8Array {
    return new Writer().u8(ReplyTag.Unknown).view();
  }

  export function outcomes(height: u64, all: Outcome[], ticket: Uint8Array | null): Uint8Array {
    const writer = new Writer().u8(ReplyTag.Outcomes).u64(height).u32(all.length);
    for (let index = 0; index < all.length; index++) all[index].write(writer);
    return writer.optionalFixed(ticket).view();
  }

  export function isDenied(reply: Uint8Array): bool {
    return reply[0] == ReplyTag.Denied;
  }
}

export class SessionKeys {
  constructor(readonly request: Uint8Array, readonly answer: Uint8Array) {}
}

export class Answer {
  constructor(private readonly header: Uint8Array, readonly ciphertext: Uint8Array) {}

  write(writer: Writer): void {
    writer.fixed(this.header).bytes(this.ciphertext);
  }
}

/** Each line holds a session key, its request key and its answer key. */
const CACHE_LINES: i32 = 4096;
const LINE_LENGTH: i32 = 3 * KEY_LENGTH;

export class Answerer {
  /** No import or epoch resets it, so no header, and so no key, is ever used twice. */
  private counter: u64 = 0;
  /** Two agreements cost more than a signature, so their results are kept. No output shows it. */
  private readonly cache: Uint8Array = unfilled(CACHE_LINES * LINE_LENGTH);
  private readonly isFilled: StaticArray<bool> = new StaticArray<bool>(CACHE_LINES);

  constructor(
    private readonly clusterKey: ExchangeKey, private readonly exchangeKey: ExchangeKey
  ) {}

  /** Null if no secret can be agreed with this key. */
  keysFor(sessionKey: Uint8Array): SessionKeys | null {
    const index = ((i32(sessionKey[0]) << 8) | sessionKey[1]) % CACHE_LINES;
    const line = this.cache.subarray(index * LINE_LENGTH, (index + 1) * LINE_LENGTH);
    if (!this.isFilled[index] || !equal(line.subarray(0, KEY_LENGTH), sessionKey)) {
      const withCluster = this.clusterKey.agree(sessionKey);
      // No other Execution has this key, so none can answer in this one's name.
      const withKeep = this.exchangeKey.agree(sessionKey);
      if (!withCluster || !withKeep) return null;
      line.set(sessionKey);
      line.set(derive(withCluster, "request"), KEY_LENGTH);
      line.set(derive(withKeep, "answer"), 2 * KEY_LENGTH);
      this.isFilled[index] = true;
    }
    return new SessionKeys(line.slice(KEY_LENGTH, 2 * KEY_LENGTH), line.slice(2 * KEY_LENGTH));
  }

  answer(
    seat: Seat, keys: SessionKeys, requestDigest: Uint8Array, height: u64, reply: Uint8Array
  ): Answer {
    const writer = new Writer().version().fixed(seat.roster.hash).u8(seat.index);
    const header = writer.fixed(requestDigest).u64(height).u64(this.counter++).view();
    return new Answer(header, seal(keys.answer, header, reply));
  }
}
