// The diversity report (docs/languages.md).

import { badge, byId, facts, make, notice, table, update } from "../dom.js";
import { languageBadge } from "./replicas.js";

/** @import {Failure, Status} from "../api.js" */

const TONES = { survives: "good", exposed_earlier: "warn", lost: "bad" };
const TERMS = {
  Correctness: "Answers stay right.",
  Progress: "The cluster goes on serving.",
  Secrecy: "Keys and values stay secret.",
  "Exposed earlier": "This roster would survive, but an earlier one would not have.",
};

/** @param {Failure} failure */
function row({ languages, compartment, replicas, correctness, progress, secrecy }) {
  const names = languages.flatMap((language) => [languageBadge(language), " "]);
  const what = make("span", ...names, languages.length > 1 ? "through LLVM" : (compartment ?? ""));
  const verdicts = [correctness, progress, secrecy].map((it) =>
    badge(it.replace("_", " "), TONES[it]),
  );
  return [what, replicas.join(", ") || "–", ...verdicts];
}

/**
 * @param {string} title
 * @param {Failure[]} failures
 */
function comparison(title, failures) {
  const headings = ["If this fails", "Replicas", "Correctness", "Progress", "Secrecy"];
  const rows = make("div.scroll.comparison", table(headings, failures.map(row)));
  return make("div.card", make("h2", title), rows);
}

/** @param {Status} status */
export function showDiversity({ diversity }) {
  const report = byId("diversity-report");
  if (!diversity) return update(report, make("p.empty", "No replica has shown a roster."));
  const { failures, shared, whole_history } = diversity;
  const caveat = notice("warn", "Incomplete.", "Earlier rosters could not be counted.");
  const common = `All seats share ${shared.join(", ")}. A fault in one of these reaches every replica.`;
  update(
    report,
    ...(whole_history ? [] : [caveat]),
    comparison(
      "A whole language",
      failures.filter((it) => !it.compartment),
    ),
    make("div.card", make("dl.facts.terms", ...facts(TERMS)), make("p.hint", common)),
    comparison(
      "One compartment in one language",
      failures.filter((it) => it.compartment),
    ),
  );
}
