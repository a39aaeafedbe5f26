// The list of keys under a prefix, a page at a time.

import { isProblem } from "../api.js";
import { fromEscaped, toEscaped } from "../bytes.js";
import { button, byId, failure, make, onSubmit } from "../dom.js";
import { changes, create, edit, openKey } from "../editor.js";
import { whole } from "../format.js";
import { list } from "../store.js";

/** @typedef {{token?: string, before: number}} Page */

const prefixField = byId("prefix", HTMLInputElement);
const keyList = byId("key-list");
const [previous, next] = [byId("previous-keys"), byId("next-keys")];

let prefix = "";
/**
 * Those that lead to the page that is shown, and that page.
 * @type {Page[]}
 */
let pages = [{ before: 0 }];
/** @type {Page?} */
let following = null;
let requests = 0;

/** @param {Page[]} wanted */
async function load(wanted) {
  const [request, { token, before }] = [++requests, wanted[wanted.length - 1]];
  const summary = byId("list-summary");
  summary.textContent = "Loading…";
  const found = await list(fromEscaped(prefix), token).catch((error) => ({ error }));
  if (request !== requests) return;
  if ("error" in found) {
    const advice = isProblem(found.error, "denied") ? "Try a prefix that you may read." : "";
    byId("list-notice").replaceChildren(failure("Not listed.", found.error, advice));
    keyList.replaceChildren();
    summary.textContent = "";
    previous.hidden = next.hidden = true;
    return;
  }

  const end = before + found.keys.length;
  pages = wanted;
  following = found.next ? { token: found.next, before: end } : null;
  const items = found.keys.map((key) => {
    const item = button(toEscaped(key), () => edit(key));
    item.classList.add("data");
    return make("li", item);
  });
  keyList.replaceChildren(...items);
  keyList.scrollTop = 0;
  markOpenKey();
  byId("list-notice").replaceChildren();
  const range = `Keys ${whole(before + 1)} to ${whole(end)}, at revision ${whole(found.revision)}.`;
  const rest = found.more && !following ? " A longer prefix shows the rest." : "";
  const none = prefix ? "No key has this prefix." : "The store is empty.";
  summary.textContent = items.length ? range + rest : none;

  const wasPaging = document.activeElement === previous || document.activeElement === next;
  previous.hidden = pages.length === 1;
  next.hidden = !following;
  if (wasPaging) keyList.querySelector("button")?.focus();
}

function markOpenKey() {
  const open = openKey();
  const items = [...keyList.querySelectorAll("button")];
  const stop = items.find((item) => item.textContent === open) ?? items[0];
  for (const item of items) {
    item.ariaCurrent = String(item.textContent === open);
    // The list is one stop for Tab, and the arrow keys move within it.
    item.tabIndex = item === stop ? 0 : -1;
  }
}

/** Later pages are of the first one's revision, so only the first can show a change. */
export function listKeys() {
  load([{ before: 0 }]);
}

onSubmit("search", () => {
  prefix = prefixField.value;
  listKeys();
});
previous.addEventListener("click", () => load(pages.slice(0, -1)));
next.addEventListener("click", () => following && load([...pages, following]));
byId("new-key").addEventListener("click", () => create(prefix));
changes.addEventListener("opened", markOpenKey);
changes.addEventListener("keys", listKeys);

keyList.addEventListener("keydown", (event) => {
  const items = [...keyList.querySelectorAll("button")];
  const at = items.findIndex((item) => item === document.activeElement);
  const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: items.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  items[to]?.focus();
});
