// The actions that list and change principals, and that list, deploy and remove applications.

import { EMPTY, KIB, MIB, equal } from "../../support/assemblyscript/bytes";
import { hash, isAcceptableKey } from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { Action, Verb } from "./actions";
import { Application, registry } from "./applications";
import { Attempt } from "./attempts";
import { Grant, Right } from "./grants";
import { map } from "./map";
import {
  ROOT, STORE, belongsToApplication, isApplicationName, isPrincipalName, principalOf,
} from "./names";
import { Mistake, Outcome } from "./outcomes";
import { Principal, holderOf, principals } from "./principals";
import * as runner from "./runner";
import { EntryPoint, run } from "./runs";
import { Table, entriesIn, keyIn, numberedKey, readValue } from "./tables";

const MAX_PRINCIPALS: i32 = 4096;
const MAX_PRINCIPALS_SIZE: u64 = 2 * MIB;
const MAX_GRANTS: i32 = 64;
const MAX_PREFIX: i32 = KIB;
const MAX_APPLICATIONS: i32 = 64;
const MAX_MODULE: i32 = 1536 * KIB;
/** Compiling stalls the keep, so it counts toward the batch (R4). */
const COMPILE_FUEL: i64 = 100_000_000;
const COMPILE_FUEL_PER_BYTE: i64 = 1000;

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
  if (map.has(keyIn(Table.PRINCIPALS, name)) || map.has(keyIn(Table.OUTCOME_USAGE, name))) {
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

export function listApplications(attempt: Attempt, caller: Principal): Outcome {
  attempt.chargeBytes(map.sizeOfTable(Table.APPLICATIONS));
  const applications = registry.all();
  const list = new Writer().u32(0);
  let count: u32 = 0;
  for (let index = 0; index < applications.length; index++) {
    const application = applications[index];
    if (!caller.mayCall(application.name) && !caller.mayDeploy(application.name)) continue;
    list.bytes(application.name).u32(application.version).optionalFixed(application.module);
    count++;
  }
  list.setU32(0, count);
  return Outcome.done(list.view());
}

export function changeApplication(attempt: Attempt, caller: Principal, action: Action): Outcome {
  if (!caller.mayDeploy(action.name)) return Outcome.DENIED;
  if (!isApplicationName(action.name)) return Outcome.invalid(Mistake.BadName);
  if (equal(action.name, STORE)) return Outcome.invalid(Mistake.Reserved);
  return action.verb == Verb.Deploy ? deploy(attempt, caller, action) : remove(action.name);
}

function deploy(attempt: Attempt, caller: Principal, action: Action): Outcome {
  const existing = registry.find(action.name);
  if (!existing && map.countOfTable(Table.APPLICATIONS) >= MAX_APPLICATIONS) {
    return Outcome.invalid(Mistake.TooManyApplications);
  }
  const code = action.module;
  if (code.length > MAX_MODULE) return Outcome.TOO_LARGE;
  attempt.work.burnt += COMPILE_FUEL + COMPILE_FUEL_PER_BYTE * code.length;
  runner.reset();
  const handle = runner.load(code);
  if (handle < 0) return Outcome.badModule(-handle);

  const application = (existing ? existing : register(action.name)).upgraded(hash(code));
  map.put(numberedKey(Table.CODE, application.number), code);
  application.save();
  runner.assign(application, handle);
  const outcome = run(attempt, application, EntryPoint.Migrate, action.input, caller);
  // If the deploy is undone, the old code must not find the new one's instance.
  runner.reset();
  return outcome.isDone ? Outcome.done(new Writer().u32(application.version).view()) : outcome;
}

/** A number is never given twice, so a namesake sees nothing of a removed application's data. */
function register(name: Uint8Array): Application {
  const key = keyIn(Table.LAST_NUMBER);
  const number = readValue(key).u32() + 1;
  map.put(key, new Writer().u32(number).view());
  new Principal(principalOf(name)).save();
  return new Application(name, number, 0, null, null);
}

function remove(name: Uint8Array): Outcome {
  const application = registry.find(name);
  if (!application) return Outcome.NO_SUCH_APPLICATION;
  map.delete(keyIn(Table.APPLICATIONS, name));
  map.delete(numberedKey(Table.CODE, application.number));
  map.delete(keyIn(Table.PRINCIPALS, principalOf(name)));
  map.put(numberedKey(Table.REMOVED, application.number), EMPTY);
  return Outcome.done();
}
