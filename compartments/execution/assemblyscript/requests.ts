// A client's request.

import { EMPTY, MIB, ascii, equal } from "../../support/assemblyscript/bytes";
import {
  DIGEST_LENGTH, KEY_LENGTH, SIGNATURE_LENGTH, VerifyingKey, hash, unseal,
} from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Operation, decodeOperations } from "./actions";
import { SessionKeys } from "./answers";
import { SESSION_ID_LENGTH, Session } from "./sessions";

export const MAX_REQUEST: i32 = 2 * MIB;

export const enum Purpose {
  Open = 0,
  Bundle = 1,
  Read = 2,
}

const PURPOSES: u8 = 3;
const READ_NONCE_LENGTH: i32 = 16;
const REQUEST_LABEL: Uint8Array = ascii("splitbft request");
const CLIENT_LABEL: Uint8Array = ascii("splitbft client");

export function requestDigest(request: Uint8Array): Uint8Array {
  return hash(REQUEST_LABEL, request);
}

let lastKey: Uint8Array = EMPTY;
let lastVerifier: VerifyingKey | null = null;

/** Importing a key takes a square root, and one principal often signs many requests in a row. */
function verifierOf(key: Uint8Array): VerifyingKey {
  const last = lastVerifier;
  if (last && equal(key, lastKey)) return last;
  if (last) last.close();
  lastKey = key.slice();
  lastVerifier = new VerifyingKey(key);
  return lastVerifier!;
}

/** A field that its purpose lacks is empty or zero. */
export class Request {
  /** Null unless it decodes and names this cluster. */
  static decode(bytes: Uint8Array, digest: Uint8Array, clusterId: Uint8Array): Request | null {
    const reader = new Reader(bytes);
    const request = new Request(reader, digest);
    return reader.finished && equal(request.cluster, clusterId) ? request : null;
  }

  readonly sessionKey: Uint8Array;
  readonly purpose: Purpose;
  /** The key of the principal who opens. */
  readonly principal: Uint8Array;
  readonly seen: u64;
  readonly number: u64;
  readonly floor: u64;
  private readonly cluster: Uint8Array;
  private readonly sessionId: Uint8Array;
  private readonly header: Uint8Array;
  private readonly ciphertext: Uint8Array;
  private readonly signature: Uint8Array | null;

  private constructor(reader: Reader, readonly digest: Uint8Array) {
    reader.version();
    this.cluster = reader.fixed(DIGEST_LENGTH);
    this.sessionKey = reader.fixed(KEY_LENGTH);
    const purpose: Purpose = reader.tag(PURPOSES);
    this.purpose = purpose;
    this.principal = purpose == Purpose.Open ? reader.fixed(KEY_LENGTH) : EMPTY;
    this.seen = purpose == Purpose.Open ? reader.u64() : 0;
    this.sessionId = purpose == Purpose.Open ? EMPTY : reader.fixed(SESSION_ID_LENGTH);
    this.number = purpose == Purpose.Bundle ? reader.u64() : 0;
    this.floor = purpose == Purpose.Bundle ? reader.u64() : 0;
    if (purpose == Purpose.Read) reader.skip(READ_NONCE_LENGTH);
    this.header = reader.since(0);
    this.ciphertext = reader.bytes();
    this.signature = reader.optionalFixed(SIGNATURE_LENGTH);
  }

  /** The id keeps an evicted session's bundles out of a new one with the same key (R12). */
  findSession(): Session | null {
    const session = Session.find(this.sessionKey);
    return session && equal(session.id, this.sessionId) ? session : null;
  }

  /** Every Execution has the request key, so a seal alone would let one forge a write (R11). */
  isSignedBy(key: Uint8Array): bool {
    const signature = this.signature;
    if (!signature) return false;
    const message = new Writer().fixed(CLIENT_LABEL).fixed(this.header);
    return verifierOf(key).verifies(message.fixed(hash(this.ciphertext)).view(), signature);
  }

  unsealOperations(keys: SessionKeys): Operation[] | null {
    const plain = unseal(keys.request, this.header, this.ciphertext);
    return plain ? decodeOperations(plain) : null;
  }
}
