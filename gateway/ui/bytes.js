// Any bytes as text that a person can edit, and back, without loss.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** A text field changes some of these, hides others, and lets a few reorder what is around them. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
/** The controls that a plain value may not have. A text field would turn CRLF into LF. */
const NOT_PLAIN = /[^\P{Cc}\t\n]/u;

/** @param {string} text */
export function fromText(text) {
  return encoder.encode(text);
}

/**
 * Null unless the bytes are UTF-8.
 * @param {Bytes} bytes
 */
function toText(bytes) {
  try {
    return decoder.decode(bytes);
  } catch {
    return null;
  }
}

/**
 * Null unless a text field would give the same bytes back.
 * @param {Bytes} bytes
 */
export function toPlainText(bytes) {
  const text = toText(bytes);
  return text === null || NOT_PLAIN.test(text) ? null : text;
}

/** @param {number} byte */
function hex(byte) {
  return byte.toString(16).padStart(2, "0");
}

/** @param {Bytes} bytes */
function toLatin1(bytes) {
  return Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
}

/** @param {string} text */
function fromLatin1(text) {
  return Uint8Array.from(text, (letter) => letter.charCodeAt(0));
}

/**
 * Writes `\\` for a backslash, and `\xNN` for each byte that could not be seen.
 * @param {Bytes} bytes
 * @param {string} [kept] Controls to leave as they are
 */
export function toEscaped(bytes, kept = "") {
  const text = toText(bytes);
  const [source, unseen, encode] =
    text === null ? [toLatin1(bytes), /[^ -~]/g, fromLatin1] : [text, UNSEEN, fromText];
  return source.replaceAll("\\", "\\\\").replace(unseen, (letter) => {
    if (kept.includes(letter)) return letter;
    return Array.from(encode(letter), (byte) => `\\x${hex(byte)}`).join("");
  });
}

/**
 * A backslash that begins no escape stands for itself.
 * @param {string} text
 */
export function fromEscaped(text) {
  const unescaped = toLatin1(fromText(text)).replace(/\\\\|\\x([0-9a-fA-F]{2})/g, (_, digits) =>
    digits ? String.fromCharCode(parseInt(digits, 16)) : "\\",
  );
  return fromLatin1(unescaped);
}

/** @param {Bytes} bytes */
export function toBase64(bytes) {
  return btoa(toLatin1(bytes));
}

/** @param {Bytes} bytes */
export function toPercents(bytes) {
  return Array.from(bytes, (byte) => `%${hex(byte)}`).join("");
}

/**
 * The API puts bytes under `name` if they are UTF-8, and otherwise under `name_base64`.
 * @param {Record<string, any>} object
 * @param {string} name
 */
export function fromField(object, name) {
  return name in object ? fromText(object[name]) : fromLatin1(atob(object[`${name}_base64`]));
}
