// Building the page. A string only ever becomes a text node.

import { sentence } from "./format.js";

/** @typedef {Node | string} Child */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {T} */ (/** @type {Element} */ (found));
}

/**
 * @param {string} selector A tag and its classes, such as `p.notice.bad`
 * @param {...Child} children
 */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children);
  return element;
}

/**
 * Changes only what differs, so that a selection and a scroll position outlast a poll. It is for
 * nodes without listeners, since an old node may stay in the place of a new one.
 * @param {Element} parent
 * @param {...Node} children
 */
export function update(parent, ...children) {
  if (parent.childNodes.length !== children.length) return parent.replaceChildren(...children);
  [...parent.childNodes].forEach((old, index) => {
    const next = children[index];
    if (!old.cloneNode().isEqualNode(next.cloneNode())) old.replaceWith(next);
    else if (old instanceof Element) update(old, ...next.childNodes);
  });
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
  const element = make("button", label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} text
 * @param {string} [tone] A class of base.css
 */
export function badge(text, tone = "") {
  return make(`span.badge.${tone}`, text);
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {...Child} rest
 */
export function notice(tone, title, ...rest) {
  return make(`div.notice.${tone}`, make("strong", title), " ", ...rest);
}

/**
 * @param {string} title
 * @param {unknown} error
 * @param {...Child} rest
 */
export function failure(title, error, ...rest) {
  const cause = sentence(error instanceof Error ? error.message : String(error));
  return notice("bad", title, cause, " ", ...rest);
}

/**
 * The children of a `dl`.
 * @param {Record<string, Child>} terms
 */
export function facts(terms) {
  return Object.entries(terms).map(([term, it]) => make("div", make("dt", term), make("dd", it)));
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = make("tr", ...headings.map((heading) => make("th", heading)));
  const body = rows.map((row) => {
    const cells = row.map((cell) => make("td", cell));
    // Where there is no room for columns, each cell shows its own heading.
    cells.forEach((cell, column) => (cell.dataset.heading = headings[column]));
    return make("tr", ...cells);
  });
  return make("table", make("thead", head), make("tbody", ...body));
}

/**
 * The start of a hash, with all of it on hover.
 * @param {string?} digits
 */
export function hash(digits) {
  return digits ? Object.assign(make("code", digits.slice(0, 12)), { title: digits }) : "–";
}

/**
 * @param {string} question
 * @param {string} subject
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, subject, verb) {
  const dialog = byId("confirmation", HTMLDialogElement);
  byId("question").textContent = question;
  byId("subject").textContent = subject;
  byId("confirm").textContent = verb;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/**
 * Runs `work` unless `area` is at other work. Disabling its buttons would drop the focus.
 * @param {Element} area
 * @param {() => Promise<void>} work
 */
export async function busy(area, work) {
  if (area.hasAttribute("aria-busy")) return;
  area.setAttribute("aria-busy", "true");
  await work().finally(() => area.removeAttribute("aria-busy"));
}

/**
 * @param {string} id
 * @param {() => void} action
 */
export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/**
 * Has a button open a hidden file input.
 * @param {string} buttonId
 * @param {string} inputId
 * @param {(file: File) => void} action
 */
export function onFile(buttonId, inputId, action) {
  const input = byId(inputId, HTMLInputElement);
  byId(buttonId).addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files?.length) action(input.files[0]);
    // Or picking the same file again would do nothing.
    input.value = "";
  });
}

/**
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(make("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
