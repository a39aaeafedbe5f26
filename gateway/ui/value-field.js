// The field that holds a value: as text, with escapes, or out of sight if it is large.

import { fromEscaped, fromText, toEscaped, toPlainText } from "./bytes.js";
import { byId } from "./dom.js";
import { size } from "./format.js";

/** @import {Bytes} from "./bytes.js" */

/** A browser is slow to lay out a longer text. */
const MAX_SHOWN = 128 * 1024;

const text = byId("value", HTMLTextAreaElement);
const escapes = byId("escapes", HTMLInputElement);

/** @type {Bytes?} */
let large = null;

/**
 * @param {Bytes} value
 * @param {boolean} [wantsEscapes] A value that is not plain text has them regardless
 */
export function showValue(value, wantsEscapes = false) {
  large = value.length > MAX_SHOWN ? value : null;
  byId("value-field").hidden = byId("escapes-field").hidden = large !== null;
  byId("large-value").hidden = large === null;
  byId("large-value").textContent =
    `This value of ${size(value.length)} is too large to show. Download it, or replace it from a file.`;
  const plain = large || wantsEscapes ? null : toPlainText(value);
  escapes.checked = plain === null;
  text.value = large ? "" : (plain ?? toEscaped(value, "\t\n"));
}

export function currentValue() {
  return large ?? (escapes.checked ? fromEscaped(text.value) : fromText(text.value));
}

// The bytes stay the same, and only their spelling changes.
escapes.addEventListener("change", () => {
  const wanted = escapes.checked;
  showValue(wanted ? fromText(text.value) : fromEscaped(text.value), wanted);
  if (escapes.checked === wanted || large) return;
  escapes.setCustomValidity("This value has bytes that plain text cannot hold.");
  escapes.reportValidity();
  escapes.setCustomValidity("");
});
