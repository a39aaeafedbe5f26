// The actions that list and change principals.

import { KIB, MIB, equal } from "../../support/assemblyscript/bytes";
import { isAcceptableKey } from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { Action, Verb } from "./actions";
import { Attempt } from "./attempts";
import { Grant, Right } from "./grants";
import { map } from "./map";
import { ROOT, belongsToApplication, isApplicationName, isPrincipalName } from "./names";
import { Mistake, Outcome } from "./outcomes";
import { Principal, holderOf, principals } from "./principals";
import { Table, entriesIn, keyIn } from "./tables";

const MAX_PRINCIPALS: i32 = 4096;
const MAX_PRINCIPALS_SIZE: u64 = 2 * MIB;
const MAX_GRANTS: i32 = 64;
const MAX_PREFIX: i32 = KIB;

export function listPrincipals(attempt: Attempt, caller: Principal): Outcome {
  const list = new Writer();
  if (caller.isAdmin) {
    const entries = entriesIn(Table.PRINCIPALS);
    list.u32(entries.length);
    for (let index = 0; index < entries.length; index++) list.fixed(entries[index].value());
  } else {
    caller.write(list.u32(1));
  }
  attempt.chargeBytes(list.length);
  return Outcome.done(list.view());
}

export function changePrincipal(caller: Principal, action: Action): Outcome {
  if (!caller.isAdmin) return Outcome.DENIED;
  if (action.verb == Verb.AddPrincipal) return addPrincipal(action.name, action.key);
  if (equal(action.name, ROOT)) return Outcome.invalid(Mistake.Reserved);
  const principal = principals.find(action.name);
  if (!principal) return Outcome.invalid(Mistake.NoSuchPrincipal);
  if (action.verb == Verb.Grant) return addGrant(principal, action.grant!);
  if (action.verb == Verb.Revoke) return revokeGrant(principal, action.grant!);
  if (belongsToApplication(action.name)) return Outcome.invalid(Mistake.Reserved);
  if (action.verb == Verb.SetKey) return setKey(principal, action.key);
  principal.remove();
  return Outcome.done();
}

function addPrincipal(name: Uint8Array, key: Uint8Array | null): Outcome {
  if (!isPrincipalName(name)) return Outcome.invalid(Mistake.BadName);
  // A namesake must not be given the outcomes that are remembered for one who was removed.
  if (map.has(keyIn(Table.PRINCIPALS, name)) || map.has(keyIn(Table.OUTCOME_SIZES, name))) {
    return Outcome.invalid(Mistake.NameTaken);
  }
  if (map.countOfTable(Table.PRINCIPALS) >= MAX_PRINCIPALS) {
    return Outcome.invalid(Mistake.TooManyPrincipals);
  }
  return setKey(new Principal(name), key);
}

function setKey(principal: Principal, key: Uint8Array | null): Outcome {
  if (key) {
    if (!isAcceptableKey(key)) return Outcome.invalid(Mistake.BadKey);
    const holder = holderOf(key);
    if (holder && !equal(holder.name, principal.name)) return Outcome.invalid(Mistake.KeyTaken);
  }
  principal.rekey(key);
  return Outcome.done();
}

function addGrant(principal: Principal, grant: Grant): Outcome {
  const isDelegate = grant.right == Right.Delegate;
  if ((grant.right == Right.Admin || isDelegate) && belongsToApplication(principal.name)) {
    return Outcome.invalid(Mistake.Reserved);
  }
  const name = grant.name;
  if (name && !(isDelegate ? isPrincipalName(name) : isApplicationName(name))) {
    return Outcome.invalid(Mistake.BadName);
  }
  if (grant.prefix.length > MAX_PREFIX) return Outcome.TOO_LARGE;
  if (principal.indexOf(grant) >= 0) return Outcome.done();
  const isTableFull = map.sizeOfTable(Table.PRINCIPALS) >= MAX_PRINCIPALS_SIZE;
  if (principal.grants.length >= MAX_GRANTS || isTableFull) {
    return Outcome.invalid(Mistake.TooManyGrants);
  }
  principal.withGrants(principal.grants.concat([grant])).save();
  return Outcome.done();
}

function revokeGrant(principal: Principal, grant: Grant): Outcome {
  const index = principal.indexOf(grant);
  if (index < 0) return Outcome.invalid(Mistake.NoSuchGrant);
  const grants = principal.grants;
  principal.withGrants(grants.slice(0, index).concat(grants.slice(index + 1))).save();
  return Outcome.done();
}
