// The receipt checker.

import { fetchJson, isProblem } from "./api.js";
import { busy, byId, facts, failure, hash, make, notice, onFile, onSubmit } from "./dom.js";
import { moment, size, whole } from "./format.js";

/**
 * @import {Checkpoint} from "./api.js"
 * @typedef {{verified: string, checkpoint: Checkpoint, principal?: string, acting_as?: string?,
 *   leaf?: {index: number, stamp: number}, operation?: object, outcome?: object}} Verified
 */

/** The gateway's limit on a body. */
const MAX_FILE = 3 * 2 ** 20;
const MAX_SHOWN = 64 * 1024;

const verdict = byId("verdict");

/**
 * @param {string} name
 * @param {object} value
 */
function listing(name, value) {
  // JSON leaves these as they are, and some could reorder the text around them.
  const text = JSON.stringify(value, null, 2).replace(/\p{Cf}/gu, (letter) =>
    letter
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
  const cut =
    text.length > MAX_SHOWN ? "\n… The rest is left out; splitbft ledger verify prints all." : "";
  return make("dl", ...facts({ [name]: make("pre", text.slice(0, MAX_SHOWN) + cut) }));
}

/**
 * @param {Verified} document
 * @param {string} name
 */
function describe({ verified, checkpoint, principal, acting_as, leaf, operation, outcome }, name) {
  const known = facts({
    ...(principal && { Principal: principal }),
    ...(acting_as && { "Acting as": acting_as }),
    ...(leaf && { Leaf: whole(leaf.index), "Primary’s clock": moment(leaf.stamp) }),
    Root: hash(checkpoint.root),
    Epoch: whole(checkpoint.epoch),
    "Signers’ protection": checkpoint.protection,
  });
  const parts = [
    notice("good", "Verified.", `A quorum of this cluster signed the ${verified} in ${name}.`),
    make("dl.facts", ...known),
  ];
  if (operation && outcome) {
    parts.push(make("div.pair", listing("Operation", operation), listing("Outcome", outcome)));
  }
  return parts;
}

/**
 * @param {Blob} body
 * @param {string} name
 */
function check(body, name) {
  return busy(byId("checker"), async () => {
    verdict.replaceChildren();
    try {
      if (body.size > MAX_FILE) {
        throw new Error(`the gateway takes up to ${size(MAX_FILE)}; use splitbft ledger verify`);
      }
      verdict.replaceChildren(...describe(await fetchJson("/v1/receipts/verify", { body }), name));
    } catch (error) {
      const title = isProblem(error, "not-verified") ? "Not verified." : "Not checked.";
      verdict.replaceChildren(failure(title, error));
    }
    verdict.scrollIntoView({ block: "nearest" });
  });
}

const pasted = byId("receipt", HTMLTextAreaElement);
onSubmit("checker", () => check(new Blob([pasted.value]), "this text"));
// A verdict must never stand beside a text that it is not about.
pasted.addEventListener("input", () => verdict.replaceChildren());
onFile("pick-receipt", "receipt-file", (file) => {
  pasted.value = "";
  check(file, file.name);
});
