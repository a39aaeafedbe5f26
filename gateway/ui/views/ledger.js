// The ledger's signed head, and what applications have published.

import { fetchJson } from "../api.js";
import { fromField, toEscaped } from "../bytes.js";
import { byId, facts, failure, make, table, update } from "../dom.js";
import { moment, size, whole } from "../format.js";
import { poll } from "../poll.js";

/**
 * @import {Checkpoint} from "../api.js"
 * @typedef {{index: number, stamp: number, application: string}} Published
 * @typedef {{checkpoint: Checkpoint?, from: number, next: number, published: Published[]}} Page
 */

const PERIOD_MS = 5000;
/** The gateway's page. */
const PAGE_LEAVES = 1000;
const MAX_ROWS = 200;
const MAX_TEXT = 1024;

const [earlier, later] = [byId("earlier-leaves"), byId("later-leaves")];

/** @param {Published} entry */
function row(entry) {
  const bytes = fromField(entry, "text");
  const text = make("span", make("span.data", toEscaped(bytes.slice(0, MAX_TEXT))));
  if (bytes.length > MAX_TEXT) text.append(make("span.hint", ` … of ${size(bytes.length)}`));
  return [whole(entry.index), moment(entry.stamp), entry.application, text];
}

/** @param {Checkpoint} checkpoint */
function head({ size, height, epoch, protection, root }) {
  const figures = facts({
    Leaves: whole(size),
    "Signed at batch": whole(height),
    "Signed in epoch": whole(epoch),
    "Signers’ protection": protection,
  });
  const signed = facts({ "Root, as a quorum last signed it": make("span.data", root) });
  return [make("dl.tiles", ...figures), make("dl.card", ...signed)];
}

/** @param {Page} page */
function show({ checkpoint, from, next, published }) {
  const unsigned =
    "The cluster has signed no checkpoint yet. It does so every so many batches, after an application publishes, and for a receipt.";
  update(byId("ledger-head"), ...(checkpoint ? head(checkpoint) : [make("p.empty", unsigned)]));

  const rows = published.slice(-MAX_ROWS).reverse().map(row);
  const left = published.length - rows.length;
  const range = `Leaves ${whole(from)} to ${whole(next - 1)}, newest first, each proved against the root.`;
  const rest = ` ${whole(left)} earlier entries are left out; splitbft ledger list prints all.`;
  byId("leaves").textContent = next > from ? range + (left ? rest : "") : "";
  const headings = ["Leaf", "Primary’s clock", "Application", "Published"];
  const none = make(
    "p.empty",
    "Nothing is published in these leaves. Keys and values never appear.",
  );
  update(byId("entries"), rows.length ? table(headings, rows) : none);
  earlier.hidden = from === 0;
  later.hidden = next >= (checkpoint?.size ?? 0);
}

/**
 * @param {() => boolean} isShown
 * @returns {() => void} Reads it now
 */
export function startLedger(isShown) {
  /** @type {Page?} */
  let page = null;
  /** It is empty while the view follows the newest leaves. */
  let query = "";

  const refresh = poll(PERIOD_MS, isShown, async () => {
    try {
      show((page = await fetchJson(`/v1/ledger${query}`)));
      update(byId("ledger-notice"));
    } catch (error) {
      update(byId("ledger-notice"), failure("The ledger could not be read.", error));
    }
  });

  /** @param {(page: Page) => number} start */
  const turn = (start) => () => {
    if (!page?.checkpoint) return;
    const from = start(page);
    const isNewest =
      page.next - page.from === PAGE_LEAVES && from + PAGE_LEAVES >= page.checkpoint.size;
    query = isNewest ? "" : `?from=${from}`;
    refresh();
  };
  earlier.addEventListener(
    "click",
    turn(({ from }) => Math.max(0, from - PAGE_LEAVES)),
  );
  later.addEventListener(
    "click",
    turn(({ next }) => next),
  );
  return refresh;
}
