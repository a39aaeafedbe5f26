// Running the operations of one bundle or Read.

import { MIB } from "../../support/assemblyscript/bytes";
import { Action, Operation, Verb } from "./actions";
import { registry } from "./applications";
import { Attempt, OPERATION_FUEL, STEP_FUEL, Work } from "./attempts";
import { Scope } from "./collector";
import { KeyedAction } from "./idempotency";
import { changeApplication, listApplications } from "./deploy";
import { changePrincipal, listPrincipals } from "./management";
import { isPrincipalName } from "./names";
import { Mistake, Outcome } from "./outcomes";
import { Principal, holderOf, principals } from "./principals";
import { EntryPoint, run } from "./runs";

/** Once a request's outputs pass this, the rest of it is deferred (R4). */
const MAX_OUTPUTS: i32 = MIB;

/** `signerKey` is the key of the session's principal. */
export function runOperations(
  work: Work, operations: Operation[], signerKey: Uint8Array, isRead: bool
): Outcome[] {
  const outcomes: Outcome[] = [];
  let outputs = 0;
  const scope = new Scope();
  for (let index = 0; index < operations.length; index++) {
    scope.tidy();
    const isDeferred = work.isSpent || outputs > MAX_OUTPUTS;
    const outcome = isDeferred
      ? Outcome.DEFERRED
      : runOperation(work, operations[index], signerKey, isRead);
    outputs += outcome.output.length;
    outcomes.push(outcome);
  }
  return outcomes;
}

function runOperation(
  work: Work, operation: Operation, signerKey: Uint8Array, isRead: bool
): Outcome {
  const action = operation.action;
  if (isRead && !action.isReadOnly) return Outcome.invalid(Mistake.NotReadOnly);
  const caller = callerOf(operation, signerKey);
  if (!caller) return Outcome.DENIED;
  const key = operation.idempotencyKey;
  if (!key || action.isReadOnly) return attemptAction(work, caller, action);

  const keyed = new KeyedAction(caller.name, key, operation.actionEncoding);
  const recalled = keyed.recall();
  if (recalled) return recalled;
  const outcome = attemptAction(work, caller, action);
  keyed.remember(outcome, work.now);
  return outcome;
}

/** It is found anew for each operation, since the one before may have revoked something. */
function callerOf(operation: Operation, signerKey: Uint8Array): Principal | null {
  const signer = holderOf(signerKey);
  const name = operation.actingAs;
  if (!signer || !name) return signer;
  const other = isPrincipalName(name) ? principals.find(name) : null;
  return other && signer.mayActAs(other) ? other : null;
}

function attemptAction(work: Work, caller: Principal, action: Action): Outcome {
  const attempt = new Attempt(work, OPERATION_FUEL, work.roster.quota);
  attempt.charge(STEP_FUEL);
  const outcome = perform(attempt, caller, action);
  work.burnt += attempt.fuelUsed;
  return attempt.end(outcome);
}

function perform(attempt: Attempt, caller: Principal, action: Action): Outcome {
  switch (action.verb) {
    case Verb.Execute:
      return call(attempt, caller, action, EntryPoint.Execute);
    case Verb.Query:
      return call(attempt, caller, action, EntryPoint.Query);
    case Verb.Deploy:
    case Verb.Remove:
      return changeApplication(attempt, caller, action);
    case Verb.Applications:
      return listApplications(attempt, caller);
    case Verb.Principals:
      return listPrincipals(attempt, caller);
    case Verb.Checkpoint:
      attempt.work.wantsCheckpoint = true;
      return Outcome.done();
    default:
      return changePrincipal(caller, action);
  }
}

/** Denial comes first, so a caller learns nothing of applications that it may not call. */
function call(attempt: Attempt, caller: Principal, action: Action, entry: EntryPoint): Outcome {
  if (!caller.mayCall(action.name)) return Outcome.DENIED;
  const application = registry.find(action.name);
  if (!application) return Outcome.NO_SUCH_APPLICATION;
  return run(attempt, application, entry, action.input, caller);
}
