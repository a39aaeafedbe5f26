// Numbers and sentences as people read them.

/** @param {number | null | undefined} number */
export function whole(number) {
  return number?.toLocaleString("en") ?? "–";
}

/** @param {number} number */
export function rounded(number) {
  const digits = number < 1 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 };
  return number.toLocaleString("en", digits);
}

/** @param {number} seconds */
export function duration(seconds) {
  return seconds < 1 ? `${rounded(seconds * 1000)} ms` : `${rounded(seconds)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return bytes === 1 ? "1 byte" : `${bytes} bytes`;
  return bytes < 2 ** 20 ? `${rounded(bytes / 1024)} KiB` : `${rounded(bytes / 2 ** 20)} MiB`;
}

/** @param {number} milliseconds Since 1970 */
export function moment(milliseconds) {
  return new Date(milliseconds).toLocaleString();
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} text */
export function sentence(text) {
  return capitalized(text).replace(/\.?$/, ".");
}
