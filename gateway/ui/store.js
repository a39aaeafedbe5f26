// The key-value store. One key goes in a transaction's body, since no URL can hold the key `..`.

import { fetchJson } from "./api.js";
import { fromField, toBase64, toPercents, toPlainText } from "./bytes.js";

/**
 * @import {Bytes} from "./bytes.js"
 * @typedef {{key: Bytes, value: Bytes, revision: number, created: number, version: number,
 *   lease: string?}} Entry
 * @typedef {{done: boolean, current: Entry?}} Write Whether it ran, and how the key now is
 */

const PAGE_KEYS = 50;

/**
 * @param {object} txn
 * @param {Record<string, string>} [headers]
 */
function run(txn, headers) {
  return fetchJson("/v1/txn", { body: JSON.stringify(txn), headers });
}

/** @param {Bytes} key */
function get(key) {
  return { get: { key_base64: toBase64(key) } };
}

/**
 * @param {any} answer To a transaction that ends with a `get`
 * @returns {Entry?}
 */
function entryIn(answer) {
  const [kv] = answer.responses.at(-1).get.kvs;
  if (!kv) return null;
  const { mod_revision: revision, create_revision: created, version, lease } = kv;
  const [key, value] = [fromField(kv, "key"), fromField(kv, "value")];
  return { key, value, revision, created, version, lease };
}

/**
 * @param {Bytes} prefix
 * @param {string} [page] The `next` of the page before
 * @returns {Promise<{keys: Bytes[], revision: number, more: boolean, next?: string}>}
 */
export async function list(prefix, page) {
  let found;
  if ([".", ".."].includes(toPlainText(prefix) ?? "")) {
    const range = { ...get(prefix).get, prefix: true, keys_only: true, limit: PAGE_KEYS };
    found = (await run({ success: [{ get: range }] })).responses[0].get;
  } else {
    const query = `prefix&keys_only&limit=${PAGE_KEYS}${page ? `&page=${page}` : ""}`;
    found = await fetchJson(`/v1/kv/${toPercents(prefix)}?${query}`);
  }
  return { ...found, keys: found.kvs.map((/** @type {object} */ kv) => fromField(kv, "key")) };
}

/** @param {Bytes} key */
export async function read(key) {
  return entryIn(await run({ success: [get(key)] }));
}

/**
 * @param {Bytes} key
 * @param {Entry?} seen The step runs only if the key is still so. Null is a missing key
 * @param {object} step
 * @returns {Promise<Write>}
 */
async function write(key, seen, step) {
  const compare = [{ key_base64: toBase64(key), mod_revision: seen?.revision ?? 0 }];
  const answer = await run({ compare, success: [step, get(key)], failure: [get(key)] });
  return { done: answer.succeeded, current: entryIn(answer) };
}

/**
 * The key keeps its lease.
 * @param {Bytes} key
 * @param {Bytes} value
 * @param {Entry?} seen
 */
export function put(key, value, seen) {
  const step = { key_base64: toBase64(key), value_base64: toBase64(value), lease: seen?.lease };
  return write(key, seen, { put: step });
}

/** @param {Entry} seen */
export function remove(seen) {
  return write(seen.key, seen, { del: { key_base64: toBase64(seen.key) } });
}

/**
 * The file of a receipt for the key's present value.
 * @param {Bytes} key
 */
export async function receiptFor(key) {
  const { receipt } = await run({ success: [get(key)] }, { "splitbft-receipt": "now" });
  if (!receipt) throw new Error("no host gave a proof in time; try again");
  return JSON.stringify(receipt);
}
