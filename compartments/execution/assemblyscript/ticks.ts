// Work that the clock brings on, and when it is next due.

import { EMPTY, equal } from "../../support/assemblyscript/bytes";
import { Application, registry } from "./applications";
import { Attempt, Work } from "./attempts";
import { Time, readClock } from "./clock";
import { nextExpiry } from "./idempotency";
import { map } from "./map";
import { STORE } from "./names";
import { NOBODY } from "./principals";
import { EntryPoint, run } from "./runs";
import { Table } from "./tables";

const TICK_FUEL: i64 = 10_000_000;
const RETRY_AFTER: u64 = 1000;

/** The store comes first, so no other application can delay the end of a lease. */
export function runTicks(work: Work): void {
  const store = registry.find(STORE);
  if (store) tickIfDue(work, store);
  if (work.isSpent) return;

  const applications = registry.all();
  let earliest: Application | null = null;
  for (let index = 0; index < applications.length; index++) {
    const application = applications[index];
    if (equal(application.name, STORE)) continue;
    if (isBefore(application.wakeAt, earliest ? earliest.wakeAt : null)) earliest = application;
  }
  if (earliest) tickIfDue(work, earliest);
}

function tickIfDue(work: Work, application: Application): void {
  const wakeAt = application.wakeAt;
  if (!wakeAt || wakeAt.milliseconds > work.now) return;
  application.waking(null).save();
  const attempt = new Attempt(work, TICK_FUEL, application.ceiling(work.roster.quota));
  const outcome = attempt.end(run(attempt, application, EntryPoint.Tick, EMPTY, NOBODY));
  if (!outcome.isDone) application.waking(new Time(work.now + RETRY_AFTER)).save();
}

/** How long until a batch has something to do without any request (R22). */
export function deadline(): Time | null {
  if (map.countOfTable(Table.REMOVED) > 0) return new Time(0);
  let earliest = nextExpiry();
  const applications = registry.all();
  for (let index = 0; index < applications.length; index++) {
    if (isBefore(applications[index].wakeAt, earliest)) earliest = applications[index].wakeAt;
  }
  if (!earliest) return null;
  const now = readClock();
  return new Time(max(earliest.milliseconds, now) - now);
}

/** Null is never. */
function isBefore(time: Time | null, other: Time | null): bool {
  if (!time) return false;
  return !other || time.milliseconds < other.milliseconds;
}
