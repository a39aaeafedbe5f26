// A roster: who holds each seat in one epoch, and the cluster's settings.

import { ascii, equal } from "./bytes";
import { DIGEST_LENGTH, KEY_LENGTH, hash } from "./crypto";
import { Reader } from "./encoding";

/** A type of compartment, numbered as in a Hello. */
export const enum Role {
  Preparation = 0,
  Confirmation = 1,
  Execution = 2,
}

export const ROLES: i32 = 3;

const MIN_MEMBERS: i32 = 4;
export const MAX_MEMBERS: i32 = 16;
const MAX_OWNERS: i32 = 16;
const MAX_MEASUREMENTS: u32 = 16;
const MAX_CHECKPOINT_INTERVAL: u32 = 128;
const MAX_QUOTA: u64 = 1 << 30;
const INTERVALS_IN_WINDOW: u32 = 4;
export const MAX_WINDOW: i32 = INTERVALS_IN_WINDOW * MAX_CHECKPOINT_INTERVAL;

/** The point of an earlier history that a recovery keeps (R20). */
export class Kept {
  readonly height: u64;
  readonly revisionFloor: u64;

  constructor(reader: Reader) {
    this.height = reader.u64();
    this.revisionFloor = reader.u64();
  }
}

export class Roster {
  readonly cluster: Uint8Array | null;
  readonly predecessor: Uint8Array;
  readonly epoch: u64;
  readonly recoveries: u32;
  readonly kept: Kept | null;
  readonly behaviour: u32;
  readonly secretGeneration: u32;
  readonly secretCommitment: Uint8Array;
  readonly policy: Uint8Array;
  readonly checkpointInterval: u32;
  readonly quota: u64;
  readonly rootPrincipal: Uint8Array;
  readonly ownerThreshold: u8;
  readonly owners: Uint8Array[];
  /** Every holder's signing key, by seat and then by role. */
  readonly holderKeys: Uint8Array[];
  readonly exchangeKeys: Uint8Array[];
  readonly hash: Uint8Array;
  /** A list that is too long still decodes, but its excess is not kept (R4). */
  private readonly oversized: bool;

  constructor(reader: Reader) {
    const start = reader.position;
    reader.version();
    this.cluster = reader.optionalFixed(DIGEST_LENGTH);
    this.predecessor = reader.fixed(DIGEST_LENGTH);
    this.epoch = reader.u64();
    this.recoveries = reader.u32();
    this.kept = reader.flag() ? new Kept(reader) : null;
    this.behaviour = reader.u32();
    this.secretGeneration = reader.u32();
    this.secretCommitment = reader.fixed(KEY_LENGTH);
    this.policy = reader.fixed(DIGEST_LENGTH);
    this.checkpointInterval = reader.u32();
    this.quota = reader.u64();
    this.rootPrincipal = reader.fixed(KEY_LENGTH);
    this.ownerThreshold = reader.u8();

    const owners: Uint8Array[] = [];
    const holderKeys: Uint8Array[] = [];
    const exchangeKeys: Uint8Array[] = [];
    let oversized = false;
    for (let left = reader.u32(); left > 0 && reader.ok; left--) {
      if (!readKey(reader, owners, MAX_OWNERS)) oversized = true;
    }
    for (let left = reader.u32(); left > 0 && reader.ok; left--) {
      for (let role = 0; role < ROLES; role++) {
        readKey(reader, holderKeys, ROLES * MAX_MEMBERS);
        const measurements = reader.u32();
        reader.skip(u64(measurements) * u64(DIGEST_LENGTH));
        if (measurements > MAX_MEASUREMENTS) oversized = true;
      }
      if (!readKey(reader, exchangeKeys, MAX_MEMBERS)) oversized = true;
    }
    this.owners = owners;
    this.holderKeys = holderKeys;
    this.exchangeKeys = exchangeKeys;
    this.oversized = oversized;
    this.hash = hash(ascii("splitbft roster"), reader.since(start));
  }

  get size(): i32 {
    return this.exchangeKeys.length;
  }

  /** Any two quorums share more seats than may be faulty, which 2f+1 would not at n=5 (R1). */
  get quorum(): i32 {
    const faults = (this.size - 1) / 3;
    return (this.size + faults) / 2 + 1;
  }

  get clusterId(): Uint8Array {
    const cluster = this.cluster;
    return cluster ? cluster : this.hash;
  }

  get isWellFormed(): bool {
    return (
      !this.oversized &&
      this.size >= MIN_MEMBERS &&
      this.checkpointInterval >= 1 &&
      this.checkpointInterval <= MAX_CHECKPOINT_INTERVAL &&
      this.quota <= MAX_QUOTA &&
      this.ownerThreshold >= 1 &&
      i32(this.ownerThreshold) <= this.owners.length &&
      areDistinct(this.owners) &&
      areDistinct(this.holderKeys)
    );
  }

  get isGenesis(): bool {
    const isFirst = this.predecessor.every((byte: u8): bool => byte == 0);
    return isFirst && !this.cluster && !this.kept && this.epoch == 0 && this.recoveries == 0;
  }

  primary(view: u64): u8 {
    return u8(view % u64(this.size));
  }

  /** Subtracts, since `checkpoint` + window could wrap. */
  isInWindow(checkpoint: u64, slot: u64): bool {
    const window = u64(INTERVALS_IN_WINDOW * this.checkpointInterval);
    return slot > checkpoint && slot - checkpoint <= window;
  }

  /** The seat whose holder of `role` has this key, or -1. */
  seatOf(role: Role, key: Uint8Array): i32 {
    for (let seat = 0; seat < this.size; seat++) {
      if (equal(this.holderKeys[seat * ROLES + role], key)) return seat;
    }
    return -1;
  }
}

/** Reads a key, and says whether `keys` had room for it. */
function readKey(reader: Reader, keys: Uint8Array[], limit: i32): bool {
  const hasRoom = keys.length < limit;
  if (hasRoom) keys.push(reader.fixed(KEY_LENGTH));
  else reader.skip(KEY_LENGTH);
  return hasRoom;
}

function areDistinct(keys: Uint8Array[]): bool {
  for (let later = 1; later < keys.length; later++) {
    for (let earlier = 0; earlier < later; earlier++) {
      if (equal(keys[earlier], keys[later])) return false;
    }
  }
  return true;
}
