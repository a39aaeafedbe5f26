// The operations that a client sends, decoded.

import { EMPTY } from "../../support/assemblyscript/bytes";
import { KEY_LENGTH } from "../../support/assemblyscript/crypto";
import { Reader } from "../../support/assemblyscript/encoding";
import { Grant } from "./grants";

export const enum Verb {
  Execute = 0,
  Query = 1,
  Deploy = 2,
  Remove = 3,
  Applications = 4,
  AddPrincipal = 5,
  SetKey = 6,
  RemovePrincipal = 7,
  Grant = 8,
  Revoke = 9,
  Principals = 10,
  Checkpoint = 11,
}

const VERBS: u8 = 12;
const MAX_OPERATIONS: i32 = 4096;

/** A field that its verb lacks is empty or null. */
export class Action {
  readonly verb: Verb;
  /** An application or a principal. */
  readonly name: Uint8Array;
  readonly module: Uint8Array;
  readonly input: Uint8Array;
  readonly key: Uint8Array | null;
  readonly grant: Grant | null;

  constructor(reader: Reader) {
    const verb: Verb = reader.tag(VERBS);
    const isBare = verb == Verb.Applications || verb == Verb.Principals || verb == Verb.Checkpoint;
    const hasInput = verb == Verb.Execute || verb == Verb.Query || verb == Verb.Deploy;
    const hasKey = verb == Verb.AddPrincipal || verb == Verb.SetKey;
    this.verb = verb;
    this.name = isBare ? EMPTY : reader.bytes();
    this.module = verb == Verb.Deploy ? reader.bytes() : EMPTY;
    this.input = hasInput ? reader.bytes() : EMPTY;
    this.key = hasKey ? reader.optionalFixed(KEY_LENGTH) : null;
    this.grant = verb == Verb.Grant || verb == Verb.Revoke ? Grant.read(reader) : null;
  }

  get isReadOnly(): bool {
    const verb = this.verb;
    return verb == Verb.Query || verb == Verb.Applications || verb == Verb.Principals;
  }
}

export class Operation {
  readonly actingAs: Uint8Array | null;
  readonly idempotencyKey: Uint8Array | null;
  readonly action: Action;
  readonly encoding: Uint8Array;
  private readonly actionOffset: i32;

  constructor(reader: Reader) {
    const start = reader.position;
    this.actingAs = reader.optionalBytes();
    this.idempotencyKey = reader.optionalBytes();
    this.actionOffset = reader.position - start;
    this.action = new Action(reader);
    this.encoding = reader.since(start);
  }

  get actionEncoding(): Uint8Array {
    return this.encoding.subarray(this.actionOffset);
  }
}

export function decodeOperations(plain: Uint8Array): Operation[] | null {
  const reader = new Reader(plain);
  const operations: Operation[] = [];
  for (let left = reader.count(MAX_OPERATIONS); left > 0 && reader.ok; left--) {
    operations.push(new Operation(reader));
  }
  return reader.finished ? operations : null;
}
