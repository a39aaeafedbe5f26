// The ledger: an RFC 9162 Merkle tree, of which Execution keeps only the frontier.

import { EMPTY, ascii } from "../../support/assemblyscript/bytes";
import { DIGEST_LENGTH, hash } from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { Operation } from "./actions";
import { map } from "./map";
import { Outcome } from "./outcomes";
import { Table, keyIn, readValue } from "./tables";

const LEAF_PREFIX: Uint8Array = ascii("\x00");
const NODE_PREFIX: Uint8Array = ascii("\x01");
const SALT_LABEL: Uint8Array = ascii("splitbft salt");
const OPERATION_LABEL: Uint8Array = ascii("splitbft operation");
const OPERATIONS_LABEL: Uint8Array = ascii("splitbft operations");
/** One for each bit of the size. */
const MAX_PEAKS: i32 = 64;

/**
 * The commitments to a bundle's operations, end to end. Each has a salt of its own, so a host can
 * test no guess (R9), and opening one shows nothing of the others.
 */
export function commit(
  saltSeed: Uint8Array, signer: Uint8Array, operations: Operation[], outcomes: Outcome[]
): Uint8Array {
  const commitments = new Writer(operations.length * DIGEST_LENGTH);
  const message = new Writer();
  for (let position = 0; position < operations.length; position++) {
    const salt = hash(message.clear().fixed(SALT_LABEL).fixed(saltSeed).u32(position).view());
    message.clear().fixed(OPERATION_LABEL).fixed(salt).bytes(signer);
    outcomes[position].write(message.fixed(operations[position].encoding));
    commitments.fixed(hash(message.view()));
  }
  return commitments.view();
}

export function encodeLeaf(
  height: u64, stamp: u64, commitments: Uint8Array, publications: Uint8Array[]
): Uint8Array {
  const operations = hash(OPERATIONS_LABEL, commitments);
  return new Writer().version().u64(height).u64(stamp).fixed(operations).list(publications).view();
}

/** The roots of the tree's perfect subtrees, largest first. */
export class Frontier {
  static load(): Frontier {
    const reader = readValue(keyIn(Table.LEDGER));
    const size = reader.u64();
    const peaks: Uint8Array[] = [];
    for (let left = reader.count(MAX_PEAKS); left > 0; left--) {
      peaks.push(reader.fixed(DIGEST_LENGTH));
    }
    return new Frontier(size, peaks);
  }

  private constructor(public size: u64, private readonly peaks: Uint8Array[]) {}

  add(leaf: Uint8Array): void {
    let peak = hash(LEAF_PREFIX, leaf);
    for (let bits = this.size; (bits & 1) == 1; bits >>= 1) {
      peak = hash(NODE_PREFIX, this.peaks.pop(), peak);
    }
    this.peaks.push(peak);
    this.size++;
  }

  root(): Uint8Array {
    if (this.peaks.length == 0) return hash(EMPTY);
    let root = this.peaks[this.peaks.length - 1];
    for (let index = this.peaks.length - 2; index >= 0; index--) {
      root = hash(NODE_PREFIX, this.peaks[index], root);
    }
    return root;
  }

  save(): void {
    map.put(keyIn(Table.LEDGER), new Writer().u64(this.size).list(this.peaks).view());
  }
}
