// Rebuilding the map from a run of records (R15, R18, R20).

import { MIB, equal } from "../../support/assemblyscript/bytes";
import { unseal } from "../../support/assemblyscript/crypto";
import { Reader } from "../../support/assemblyscript/encoding";
import { Refusal } from "../../support/assemblyscript/messages";
import { Roster } from "../../support/assemblyscript/roster";
import { Verifier } from "../../support/assemblyscript/votes";
import { Checkpoint, Snapshot } from "./checkpoints";
import { Scope } from "./collector";
import { BEHAVIOUR } from "./epoch";
import { ClusterKeys } from "./key";
import { Item, map } from "./map";
import { Chain, Record, Sweep } from "./records";

const MAX_PAST: i32 = 2;
/** The most that the tables outside the quota can hold. */
const UNCOUNTED_ROOM: u64 = 384 * MIB;

/** The fields of an ImportBegin. */
export class ImportOffer {
  readonly snapshot: Snapshot | null;
  /** The rosters before this keep's, latest first. One too many is kept, to show that (R4). */
  private readonly past: Roster[];

  constructor(reader: Reader) {
    const past: Roster[] = [];
    const scope = new Scope();
    for (let left = reader.u32(); left > 0 && reader.ok; left--) {
      scope.tidy();
      const roster = new Roster(reader);
      if (past.length <= MAX_PAST) past.push(roster);
    }
    this.past = past;
    this.snapshot = reader.flag() ? new Snapshot(reader) : null;
  }

  /** The roster in which it stands, if that is not this keep's own. */
  get predecessor(): Roster | null {
    return this.stepsBack == 1 ? this.past[0] : null;
  }

  /** `slot` is the last that this keep reached under its own roster, if `hasSlot`. */
  check(own: Verifier, hasSlot: bool, slot: u64): Refusal | null {
    if (!this.leadsBackFrom(own.roster)) return Refusal.MALFORMED;
    const snapshot = this.snapshot;
    const predecessor = this.predecessor;
    if (predecessor) {
      const kept = own.roster.kept;
      if (!kept || (!snapshot && !predecessor.isGenesis)) return Refusal.MALFORMED;
      if (hasSlot) return Refusal.STALE;
      if (snapshot && snapshot.checkpoint.head.height > kept.height) return Refusal.WRONG_SLOT;
      if (predecessor.behaviour != BEHAVIOUR) return Refusal.UNSUPPORTED;
    } else if (hasSlot && slot >= snapshot!.standingSlot) {
      // The height never falls, or this keep would answer Reads from the past (R15).
      return Refusal.STALE;
    }
    if (!snapshot) return null;

    const standing = predecessor ? predecessor : own.roster;
    const next = snapshot.checkpoint.next ? standing.hash : null;
    if (this.past.length == 0) return snapshot.check(own, next);
    const signers = new Verifier(this.past[this.past.length - 1]);
    const refusal = snapshot.check(signers, next);
    signers.close();
    return refusal;
  }

  /** How many epochs before this keep's it stands. */
  private get stepsBack(): i32 {
    const snapshot = this.snapshot;
    return this.past.length - (snapshot && snapshot.checkpoint.next ? 1 : 0);
  }

  /** Only rosters chained to this keep's own are believed, or its host would invent one (R18). */
  private leadsBackFrom(own: Roster): bool {
    if (this.stepsBack != 1 && (this.stepsBack != 0 || !this.snapshot)) return false;
    let later = own;
    for (let index = 0; index < this.past.length; index++) {
      const roster = this.past[index];
      if (!equal(roster.hash, later.predecessor) || !roster.isWellFormed) return false;
      later = roster;
    }
    return true;
  }
}

/** An import under way. Until it is complete the map may hold anything, so nothing reads it. */
export class Import {
  readonly chain: Chain;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly slot: u64,
    /** The roster in which it stands, if that is not this keep's own. */
    readonly predecessor: Roster | null
  ) {
    this.chain = new Chain(checkpoint.base);
    map.clear();
  }

  get isComplete(): bool {
    return this.chain.head.equals(this.checkpoint.head);
  }

  /** A bad record sends the import back to its start. */
  take(record: Record, keys: ClusterKeys, quota: u64): bool {
    if (this.apply(record, keys, quota)) return true;
    map.clear();
    this.chain.head = this.checkpoint.base;
    return false;
  }

  private apply(record: Record, keys: ClusterKeys, quota: u64): bool {
    if (!record.previous.equals(this.chain.head)) return false;
    const plain = unseal(keys.record, record.header, record.ciphertext);
    const sweep = plain ? applyItems(new Reader(plain), quota + quota / 8 + UNCOUNTED_ROOM) : null;
    if (!sweep) return false;
    this.chain.sweep = sweep;
    this.chain.head = record.link();
    return this.chain.head.height < this.checkpoint.head.height || this.isComplete;
  }
}

/** Gives the closing sweep, or null if the items are bad. */
function applyItems(items: Reader, maxSize: u64): Sweep | null {
  const scope = new Scope();
  for (let tag: Item = items.u8(); tag != Item.End; tag = items.u8()) {
    scope.tidy();
    const key = items.bytes();
    const value = tag == Item.Put ? items.bytes() : null;
    if (!items.ok || tag > Item.End) return null;
    if (value) map.importPut(key, value);
    else map.importDelete(key);
    // One faulty Execution can seal anything, and the certificate speaks only at the end (R4).
    if (map.totalSize > maxSize) return null;
  }
  const sweep = Sweep.read(items);
  return items.finished ? sweep : null;
}
