// Each replica, with its three keeps.

import { badge, byId, facts, hash, make, notice, table, update } from "../dom.js";
import { capitalized, sentence, whole } from "../format.js";

/** @import {Keep, Replica, Status} from "../api.js" */

const LANGUAGE_TONES = new Map([
  ["rust", "pink"],
  ["c", "accent"],
  ["assemblyscript", "sky"],
]);

/** @param {string} language */
export function languageBadge(language) {
  return badge(language || "unknown", LANGUAGE_TONES.get(language));
}

/** @param {string} protection */
export function protectionBadge(protection) {
  return badge(protection, protection === "sgx" ? "good" : "warn");
}

/**
 * The states of docs/status.md.
 * @param {Replica} replica
 */
export function stateBadge({ waiting, up, importing, ready, cut_off, primary }) {
  if (waiting) return badge("waiting", "warn");
  if (!up) return badge("down", "bad");
  if (cut_off) return badge("cut off", "bad");
  if (importing) return badge("importing", "warn");
  if (!ready) return badge("behind", "warn");
  return primary ? badge("primary", "good") : badge("backup");
}

/** @param {Keep} keep */
function keepRow({ compartment, language, backend, protection, measurement }) {
  const level = protectionBadge(protection);
  return [capitalized(compartment), languageBadge(language), backend, level, hash(measurement)];
}

/** @param {Replica} replica */
function details(replica) {
  if (replica.waiting) {
    return [notice("warn", "Waiting for admission.", "See ", make("code", "splitbft admit"), ".")];
  }
  if (!replica.up) return [notice("bad", "Down.", sentence(replica.error ?? "no answer"))];
  const { importing } = replica;
  const numbers = facts({
    Epoch: whole(replica.epoch),
    View: whole(replica.view),
    "Batches run": whole(replica.executed),
    Checkpoint: whole(replica.checkpoint),
    "State digest": hash(replica.state_digest),
    ...(importing && { Imported: `${whole(importing.done)} of ${whole(importing.total)} records` }),
  });
  const headings = ["Keep", "Language", "Backend", "Protection", "Measurement"];
  return [
    make("dl.facts", ...numbers),
    make("div.scroll", table(headings, replica.keeps.map(keepRow))),
  ];
}

/** @param {Status} status */
export function showReplicas({ replicas }) {
  const cards = replicas.map((replica) => {
    const [name, address] = [
      make("h2", `Replica ${replica.id}`),
      make("code.hint.last", replica.address),
    ];
    return make(
      "article.card.replica",
      make("div.row", name, stateBadge(replica), address),
      ...details(replica),
    );
  });
  update(byId("replica-cards"), ...cards);
}
