// The cluster at a glance.

import { Chart } from "../chart.js";
import { byId, facts, make, table, update } from "../dom.js";
import { duration, rounded, whole } from "../format.js";
import { quantile, rate } from "../traffic.js";
import { languageBadge, protectionBadge, stateBadge } from "./replicas.js";

/**
 * @import {Replica, Status} from "../api.js"
 * @import {Reading} from "../traffic.js"
 */

const COMPARTMENTS = ["Preparation", "Confirmation", "Execution"];

/** @type {Chart<Reading>} */
const requests = new Chart({
  title: "Requests a second",
  hint: "Through this gateway alone, by outcome",
  leastTop: 1,
  format: rounded,
  lines: Object.entries({ ok: "good", refused: "warn", failed: "bad" }).map(([name, tone]) => ({
    name,
    tone,
    value: (before, after, seconds) =>
      rate(before.requests.get(name), after.requests.get(name), seconds),
  })),
});

/** @type {Chart<Reading>} */
const latency = new Chart({
  title: "Latency",
  hint: "Of those requests, estimated from a histogram",
  leastTop: 0.001,
  format: duration,
  lines: [
    { name: "median", tone: "sky", value: (before, after) => quantile(before, after, 0.5) },
    {
      name: "99th percentile",
      tone: "pink",
      value: (before, after) => quantile(before, after, 0.99),
    },
  ],
});

/** @type {Chart<number>} */
const batches = new Chart({
  title: "Batches a second",
  hint: "Run by the cluster, for all its clients",
  leastTop: 1,
  format: rounded,
  lines: [
    {
      name: "batches",
      tone: "accent",
      value: (before, after, seconds) => rate(before, after, seconds),
    },
  ],
});

byId("charts").append(requests.element, latency.element, batches.element);

/**
 * @param {Replica[]} replicas
 * @param {"view" | "executed"} field
 */
function highest(replicas, field) {
  const known = replicas.flatMap((replica) => replica[field] ?? []);
  return known.length ? Math.max(...known) : null;
}

/** @param {Replica} replica */
function row(replica) {
  const keeps = COMPARTMENTS.map((name) => {
    const keep = replica.keeps.find((it) => it.compartment === name.toLowerCase());
    return keep ? languageBadge(keep.language) : "–";
  });
  /** @param {"backend" | "protection"} field */
  const common = (field) => [...new Set(replica.keeps.map((it) => it[field]))];
  const name = make("strong", String(replica.id));
  return [
    name,
    stateBadge(replica),
    ...keeps,
    common("backend").join(", ") || "–",
    replica.up ? make("span", ...common("protection").map(protectionBadge)) : "–",
    whole(replica.executed),
  ];
}

/** @param {Status?} status Null if the gateway gave none */
export function showOverview(status) {
  batches.add(status && highest(status.replicas, "executed"));
  if (!status) return;
  const { replicas, epoch, quorum } = status;
  // A replica that lags may still take itself for the primary of an earlier view.
  const current = replicas.filter((replica) => replica.epoch === epoch);
  const view = highest(current, "view");
  const primary = current.find((replica) => replica.primary && replica.view === view);
  const figures = facts({
    Primary: primary ? `Replica ${primary.id}` : "None",
    View: whole(view),
    Epoch: whole(epoch),
    "Replicas up": `${replicas.filter((replica) => replica.up).length} of ${replicas.length}`,
    Quorum: whole(quorum),
    "Batches run": whole(highest(replicas, "executed")),
  });
  update(byId("figures"), ...figures);
  const headings = ["Replica", "State", ...COMPARTMENTS, "Backend", "Protection", "Batches run"];
  update(byId("roster"), table(headings, replicas.map(row)));
}

/** @param {Reading?} reading */
export function showTraffic(reading) {
  requests.add(reading);
  latency.add(reading);
}
