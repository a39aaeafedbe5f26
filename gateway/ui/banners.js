// The lines above every view: the cluster's health, and what it lacks in protection.

import { isProblem } from "./api.js";
import { byId, failure, hash, make, notice, update } from "./dom.js";
import { capitalized, moment, sentence } from "./format.js";

/** @import {Status} from "./api.js" */

/** @type {Record<string, string>} */
const TONES = { healthy: "good", degraded: "warn" };

/** When the gateway last gave a status. */
let heard = 0;

/**
 * The command line's advice has `code` in backticks.
 * @param {string} text
 */
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? make("code", part) : part));
}

/** @param {Status} status */
export function showStatus({ health, warning, epoch, cluster_id }) {
  heard = Date.now();
  document.body.classList.remove("stale");
  const summary = health.summary.replace(`${health.state}: `, "");
  const words = [summary, health.advice].flatMap((it) => (it ? [sentence(it)] : []));
  const title = `${capitalized(health.state)}.`;
  update(byId("health"), notice(TONES[health.state] ?? "bad", title, ...withCode(words.join(" "))));
  update(byId("cluster"), make("span", "Cluster ", hash(cluster_id)));

  const protection = byId("protection");
  if (warning) {
    const [, lead, rest] = warning.match(/^([^:]{1,40}:) (.*)$/s) ?? ["", "Warning:", warning];
    update(protection, notice("warn", lead, rest));
  } else if (epoch !== null) {
    update(protection);
  } else if (!protection.hasChildNodes()) {
    update(protection, notice("warn", "Protection unknown:", "no replica has shown a roster."));
  }
}

/** @param {unknown} error */
export function showSilence(error) {
  document.body.classList.add("stale");
  const age = heard ? `What is shown is from ${moment(heard)}.` : "";
  const banner = isProblem(error, "unreachable")
    ? notice("bad", "The gateway does not answer.", `This page keeps trying. ${age}`)
    : failure("The gateway has no status of the cluster.", error, age);
  update(byId("health"), banner);
}
