// How one roster gives way to the next, and what that writes in the map.

import { ascii, equal, equalOptions, startsWith } from "../../support/assemblyscript/bytes";
import { hash, verify } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Roster } from "../../support/assemblyscript/roster";
import { hasAcceptableKeys } from "../../support/assemblyscript/seat";
import { Signers } from "../../support/assemblyscript/votes";
import { installBuiltIns, registry } from "./applications";
import { Attempt, OPERATION_FUEL, Work } from "./attempts";
import { map } from "./map";
import { STORE } from "./names";
import { NOBODY, setRootKey } from "./principals";
import { Chain, Link } from "./records";
import * as runner from "./runner";
import { EntryPoint, run } from "./runs";
import { Table, keyIn } from "./tables";

/** The version of docs/execution.md that this module follows. */
export const BEHAVIOUR: u32 = 1;

const REPLACE_LABEL: Uint8Array = ascii("splitbft replace");

/** Gives the chain that the first record will extend. */
export function startEmpty(genesis: Roster): Chain {
  map.clear();
  installBuiltIns();
  enter(genesis, null);
  return new Chain(new Link(0, genesis.hash));
}

export function enter(roster: Roster, predecessor: Roster | null): void {
  map.put(keyIn(Table.ROSTER), roster.hash);
  if (!predecessor || !equal(predecessor.rootPrincipal, roster.rootPrincipal)) {
    setRootKey(roster.rootPrincipal);
  }
}

/** Keeps a restored store from giving out a revision that the old cluster did. */
export function raiseRevision(work: Work, floor: u64): void {
  runner.reset();
  const attempt = new Attempt(work, OPERATION_FUEL, u64.MAX_VALUE);
  const input = new Writer().u64(floor).view();
  attempt.end(run(attempt, registry.find(STORE)!, EntryPoint.Migrate, input, NOBODY));
}

/** The next roster, if these requests are a Replace that the owners approved (R17). */
export function approvedReplace(requests: Uint8Array[], current: Roster): Roster | null {
  if (requests.length != 1 || !startsWith(requests[0], REPLACE_LABEL)) return null;
  const reader = new Reader(requests[0].subarray(REPLACE_LABEL.length));
  const next = new Roster(reader);
  const policy = reader.bytes();
  const approvals = new Signers(reader);
  const isApproved =
    reader.finished &&
    replaces(next, current) &&
    hasAcceptableKeys(next) &&
    equal(hash(policy), next.policy) &&
    ownersApprove(current, approvals, next);
  return isApproved ? next : null;
}

function replaces(next: Roster, current: Roster): bool {
  return (
    next.isWellFormed &&
    equal(next.predecessor, current.hash) &&
    next.epoch > current.epoch &&
    next.epoch - current.epoch == 1 &&
    next.secretGeneration == current.secretGeneration &&
    equal(next.secretCommitment, current.secretCommitment) &&
    next.quota >= current.quota &&
    !next.kept &&
    next.recoveries == current.recoveries &&
    equalOptions(next.cluster, current.clusterId)
  );
}

function ownersApprove(current: Roster, approvals: Signers, next: Roster): bool {
  if (!approvals.areDistinct(current.ownerThreshold)) return false;
  const message = new Writer().fixed(ascii("splitbft approval")).version().fixed(next.hash).view();
  for (let position = 0; position < approvals.length; position++) {
    const approval = approvals.at(position);
    if (i32(approval.index) >= current.owners.length) return false;
    if (!verify(current.owners[approval.index], message, approval.signature)) return false;
  }
  return true;
}
