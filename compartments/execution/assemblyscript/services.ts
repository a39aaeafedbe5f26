// What a running application can ask for.

import { KIB, MIB, copyOf, equal } from "../../support/assemblyscript/bytes";
import { hmac } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { registry } from "./applications";
import { STEP_FUEL, Savepoint } from "./attempts";
import { Time } from "./clock";
import { Right } from "./grants";
import { principalOf } from "./names";
import { Fault, Outcome } from "./outcomes";
import { principals } from "./principals";
import { NONE, Result, give, giveWritten, stop } from "./results";
import { EntryPoint, Run, run as runApplication, running } from "./runs";
import * as storage from "./storage";
import { held } from "./tables";

const enum Service {
  Reply = 0,
  Get = 1,
  Put = 2,
  Delete = 3,
  Scan = 4,
  Time = 5,
  WakeAt = 6,
  Reclaim = 7,
  Caller = 8,
  Covers = 9,
  Random = 10,
  Call = 11,
  Query = 12,
  Publish = 13,
  Usage = 14,
}

const MAX_REPLY: i32 = 4 * MIB;
const MAX_PUBLISHED: i64 = 256 * KIB;
const PUBLICATION_OVERHEAD: i32 = 128;
const WAKE_WRITTEN: i32 = 128;
const MAX_RUNNING: i32 = 8;

/** Serves the innermost run, whose two arguments are at the start of its scratch. */
export function serve(service: u32, firstLength: i32, secondLength: i32): Result {
  const run = running[running.length - 1];
  run.scope.tidy();
  run.attempt.charge(STEP_FUEL);
  run.attempt.chargeBytes(firstLength + secondLength);
  if (run.isQuery && hasEffect(service)) return misuse(run);
  run.buffers.firstLength = firstLength;
  run.buffers.secondLength = secondLength;
  switch (service) {
    case Service.Reply: return reply(run);
    case Service.Get: return storage.get(run);
    case Service.Put: return storage.put(run);
    case Service.Delete: return storage.remove(run);
    case Service.Scan: return storage.scan(run);
    case Service.Time: return time(run);
    case Service.WakeAt: return wakeAt(run);
    case Service.Reclaim: return reclaim(run);
    case Service.Caller: return caller(run);
    case Service.Covers: return covers(run);
    case Service.Random: return random(run);
    case Service.Call: return call(run, EntryPoint.Execute);
    case Service.Query: return call(run, EntryPoint.Query);
    case Service.Publish: return publish(run);
    case Service.Usage: return usage(run);
    default: return misuse(run);
  }
}

/** A query may run unordered on one Execution alone, so it must leave no trace (R15). */
function hasEffect(service: u32): bool {
  switch (service) {
    case Service.Put:
    case Service.Delete:
    case Service.WakeAt:
    case Service.Random:
    case Service.Call:
    case Service.Publish:
      return true;
    default:
      return false;
  }
}

function misuse(run: Run): Result {
  return stop(run, Outcome.failed(Fault.Misuse));
}

function reply(run: Run): Result {
  const output = run.buffers.first();
  if (output.length > MAX_REPLY) return stop(run, Outcome.TOO_LARGE);
  run.output = copyOf(output.dataStart, output.length);
  return NONE;
}

function time(run: Run): Result {
  run.buffers.result.clear().u64(run.attempt.work.now);
  return giveWritten(run);
}

function wakeAt(run: Run): Result {
  const reader = new Reader(run.buffers.first());
  const asked = max(reader.u64(), run.attempt.work.now);
  if (!reader.finished) return misuse(run);
  if (!storage.countWritten(run, WAKE_WRITTEN)) return stop(run, Outcome.TOO_LARGE);
  // The entry may have changed since this run began.
  const application = registry.find(run.application.name)!;
  const current = application.wakeAt;
  if (!current || asked < current.milliseconds) application.waking(new Time(asked)).save();
  return NONE;
}

/** The outermost application decides, so none gains the store's reserve by calling it. */
function reclaim(run: Run): Result {
  const attempt = run.attempt;
  attempt.bound = max(attempt.bound, running[0].application.ceiling(attempt.work.roster.quota));
  return NONE;
}

function caller(run: Run): Result {
  run.buffers.result.clear().bytes(run.caller.name).bytes(running[0].caller.name);
  return giveWritten(run);
}

function covers(run: Run): Result {
  const reader = new Reader(run.buffers.first());
  const right = reader.flag() ? Right.Write : Right.Read;
  const start = reader.bytes();
  const end = reader.optionalBytes();
  if (!reader.finished) return misuse(run);
  return run.caller.covers(right, run.application.name, start, end) ? give(run, 0, 0) : NONE;
}

function random(run: Run): Result {
  const work = run.attempt.work;
  const draw = new Writer().fixed(work.roster.hash).u64(work.height).u64(++work.randomDraws);
  run.buffers.result.clear().fixed(hmac(work.keys.random, draw.view()));
  return giveWritten(run);
}

/** The callee runs for the calling application's own principal, which borrows no one's rights. */
function call(run: Run, entry: EntryPoint): Result {
  const name = run.buffers.first();
  const principal = principals.find(principalOf(run.application.name));
  const callee = registry.find(name);
  if (!principal || !callee || !(principal.mayCall(name) || equal(name, run.application.name))) {
    return stop(run, Outcome.failed(Fault.CallDenied));
  }
  for (let depth = 0; depth < running.length; depth++) {
    const isRunning = running[depth].application.number == callee.number;
    if (isRunning) return stop(run, Outcome.failed(Fault.CallCycle));
  }
  if (running.length >= MAX_RUNNING) return stop(run, Outcome.failed(Fault.CallsTooDeep));

  const before = new Savepoint(run.attempt.work);
  const outcome = runApplication(run.attempt, callee, entry, run.buffers.second(), principal);
  if (outcome.isRefused) before.restore();
  else if (!outcome.isDone) return stop(run, outcome);
  run.buffers.result.clear().flag(outcome.isRefused).fixed(outcome.output);
  return giveWritten(run);
}

function publish(run: Run): Result {
  const bytes = run.buffers.first();
  const attempt = run.attempt;
  attempt.published += PUBLICATION_OVERHEAD + bytes.length;
  if (attempt.published > MAX_PUBLISHED) return stop(run, Outcome.TOO_LARGE);
  attempt.work.publications.push(new Writer().bytes(run.application.name).bytes(bytes).view());
  return NONE;
}

function usage(run: Run): Result {
  run.buffers.result.clear().u64(held()).u64(run.attempt.work.roster.quota);
  return giveWritten(run);
}
