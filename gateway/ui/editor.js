// Reading, writing and deleting one key. No write goes over a change that the user has not seen.

import { isProblem } from "./api.js";
import { fromEscaped, toEscaped } from "./bytes.js";
import {
  busy,
  button,
  byId,
  confirmed,
  download,
  facts,
  failure,
  make,
  notice,
  onFile,
  onSubmit,
} from "./dom.js";
import { size, whole } from "./format.js";
import { put, read, receiptFor, remove } from "./store.js";
import { currentValue, showValue } from "./value-field.js";

/**
 * @import {Bytes} from "./bytes.js"
 * @import {Entry} from "./store.js"
 */

/** The store's limit. A larger file is refused unread. */
const MAX_VALUE = 1.5 * 2 ** 20;

const form = byId("editor", HTMLFormElement);
const keyField = byId("key", HTMLTextAreaElement);
const title = byId("editor-title");
const message = byId("editor-notice");

/** Fires `opened` when another key is shown, and `keys` when one was made or deleted. */
export const changes = new EventTarget();

/**
 * The key as it was read, or null for a new one.
 * @type {Entry?}
 */
let seen = null;

export function openKey() {
  return seen && toEscaped(seen.key);
}

function hasEdits() {
  const [now, before] = [currentValue(), seen?.value ?? new Uint8Array()];
  return now.length !== before.length || now.some((byte, index) => byte !== before[index]);
}

async function mayLeave() {
  return !hasEdits() || confirmed("Discard your changes to this key?", keyField.value, "Discard");
}

/**
 * @param {Entry?} entry
 * @param {Bytes} [value]
 */
function show(entry, value = entry?.value ?? new Uint8Array()) {
  seen = entry;
  form.hidden = false;
  byId("no-editor").hidden = true;
  title.textContent = entry ? "Edit a key" : "New key";
  keyField.value = openKey() ?? "";
  keyField.readOnly = entry !== null;
  showValue(value);
  const known = entry && {
    Size: size(entry.value.length),
    Version: whole(entry.version),
    Changed: `revision ${whole(entry.revision)}`,
    Created: `revision ${whole(entry.created)}`,
    Lease: entry.lease ?? "none",
  };
  byId("key-facts").replaceChildren(...facts(known ?? {}));
  for (const id of ["download", "get-receipt", "delete"]) byId(id).hidden = !entry;
  message.replaceChildren();
  changes.dispatchEvent(new Event("opened"));
}

/** @param {HTMLElement} why */
function close(why) {
  show(null);
  form.hidden = true;
  byId("no-editor").hidden = false;
  message.replaceChildren(why);
  changes.dispatchEvent(new Event("keys"));
  byId("new-key").focus();
}

/**
 * @param {string} failed What to say if `work` throws
 * @param {() => Promise<void>} work
 * @param {boolean} [writes]
 */
function attempt(failed, work, writes = false) {
  return busy(form, async () => {
    try {
      await work();
    } catch (error) {
      const mayHaveRun = writes && isProblem(error, "unreachable", "outcome-unknown", "unfit");
      message.replaceChildren(failure(mayHaveRun ? "It may or may not have run." : failed, error));
    }
  });
}

/** @param {Bytes} key */
export async function edit(key) {
  if (!(await mayLeave())) return;
  await attempt("Not read.", async () => {
    const entry = await read(key);
    if (!entry) return close(notice("warn", "Gone.", "That key has been deleted."));
    show(entry);
    title.focus();
  });
}

/** @param {string} prefix */
export async function create(prefix) {
  if (form.hasAttribute("aria-busy") || !(await mayLeave())) return;
  show(null);
  keyField.value = prefix;
  keyField.focus();
}

/**
 * @param {Bytes} key
 * @param {Entry?} expected
 */
function save(key, expected) {
  const work = async () => {
    const { done, current } = await put(key, currentValue(), expected);
    if (!done || !current) return offerChoice(key, current);
    // What was typed meanwhile stays in the field.
    show(current, currentValue());
    message.replaceChildren(
      notice("good", "Saved.", `The key is at revision ${whole(current.revision)}.`),
    );
    if (current.version === 1) changes.dispatchEvent(new Event("keys"));
    if (!form.contains(document.activeElement)) title.focus();
  };
  return attempt("Not saved.", work, true);
}

/**
 * @param {Bytes} key
 * @param {Entry?} current
 */
function offerChoice(key, current) {
  const change = current ? `was changed at revision ${whole(current.revision)}` : "was deleted";
  const cause = seen ? `The key ${change}, after you read it.` : "That key already exists.";
  const choices = make(
    "div.row",
    button("Save mine anyway", () => save(key, current)),
  );
  if (current) choices.append(button("Load the stored value", () => edit(key)));
  message.replaceChildren(notice("warn", "Not saved.", cause, choices));
}

async function deleteKey() {
  const entry = seen;
  if (!entry || !(await confirmed("Delete this key?", keyField.value, "Delete"))) return;
  const work = async () => {
    const { current } = await remove(entry);
    if (!current) return close(notice("good", "Deleted:", make("span.data", keyField.value)));
    const choices = make(
      "div.row",
      button("Load the stored value", () => edit(entry.key)),
    );
    const cause = "The key was changed after you read it.";
    message.replaceChildren(notice("warn", "Not deleted.", cause, choices));
  };
  await attempt("Not deleted.", work, true);
}

/** @param {File} file */
async function loadFile(file) {
  if (file.size > MAX_VALUE) {
    throw new Error(
      `the file has ${whole(file.size)} bytes, and a value at most ${size(MAX_VALUE)}`,
    );
  }
  showValue(new Uint8Array(await file.arrayBuffer()));
  message.replaceChildren(notice("", "Not saved yet.", `The file’s ${size(file.size)} are ready.`));
}

/** @param {Entry} entry */
async function saveReceipt({ key }) {
  download("key.receipt", await receiptFor(key));
  const warning = "It holds the key and its stored value in plaintext.";
  message.replaceChildren(notice("good", "Receipt downloaded.", warning));
}

onSubmit("editor", () => save(seen?.key ?? fromEscaped(keyField.value), seen));
onFile("upload", "value-file", (file) => attempt("Not loaded.", () => loadFile(file)));
byId("delete").addEventListener("click", deleteKey);
byId("download").addEventListener("click", () => download("value.bin", currentValue()));
byId("get-receipt").addEventListener("click", () => {
  const entry = seen;
  if (entry) attempt("No receipt.", () => saveReceipt(entry));
});
// The field wraps a long key, but a line break in one is written as an escape.
keyField.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  byId("value").focus();
});
// An offer to overwrite is for the key that it was made for.
keyField.addEventListener("input", () => message.replaceChildren());
byId("value").addEventListener("input", () => message.querySelector(".good")?.remove());
addEventListener("beforeunload", (event) => {
  if (hasEdits()) event.preventDefault();
});
