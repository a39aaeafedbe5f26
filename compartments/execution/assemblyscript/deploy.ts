// The actions that list, deploy and remove applications.

import { EMPTY, KIB, equal } from "../../support/assemblyscript/bytes";
import { hash } from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { Action, Verb } from "./actions";
import { Application, registry } from "./applications";
import { Attempt } from "./attempts";
import { map } from "./map";
import { STORE, isApplicationName, principalOf } from "./names";
import { Mistake, Outcome } from "./outcomes";
import { Principal } from "./principals";
import * as runner from "./runner";
import { EntryPoint, run } from "./runs";
import { Table, keyIn, numberedKey, readValue } from "./tables";

const MAX_APPLICATIONS: i32 = 64;
const MAX_MODULE: i32 = 1536 * KIB;
/** Compiling stalls the keep, so it counts toward the batch (R4). */
const COMPILE_FUEL: i64 = 100_000_000;
const COMPILE_FUEL_PER_BYTE: i64 = 1000;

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
