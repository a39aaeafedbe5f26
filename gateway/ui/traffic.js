// Rates and latencies, from the difference between two readings of the gateway's /metrics.

/**
 * @typedef {object} Reading Totals over all protocols
 * @property {Map<string, number>} requests By outcome
 * @property {Map<number, number>} buckets How many requests took at most so many seconds
 */

const REQUESTS = /^splitbft_gateway_requests_total\{.*outcome="(\w+)".*\} (\d+)$/gm;
const BUCKETS = /^splitbft_gateway_request_duration_seconds_bucket\{.*le="([^"]+)".*\} (\d+)$/gm;

/**
 * @template K
 * @param {Iterable<string[]>} matches
 * @param {(label: string) => K} keyOf
 */
function totals(matches, keyOf) {
  /** @type {Map<K, number>} */
  const sums = new Map();
  for (const [, label, count] of matches) {
    sums.set(keyOf(label), (sums.get(keyOf(label)) ?? 0) + Number(count));
  }
  return sums;
}

/**
 * @param {string} metrics
 * @returns {Reading}
 */
export function parse(metrics) {
  return {
    requests: totals(metrics.matchAll(REQUESTS), String),
    buckets: totals(metrics.matchAll(BUCKETS), (it) => (it === "+Inf" ? Infinity : Number(it))),
  };
}

/**
 * Null if a count is missing or fell, as after a restart.
 * @param {number | null | undefined} before
 * @param {number | null | undefined} after
 * @param {number} seconds
 */
export function rate(before, after, seconds) {
  return before == null || after == null || after < before ? null : (after - before) / seconds;
}

/**
 * Null if no request came between the two. As in Prometheus, a bucket is taken to fill evenly.
 * @param {Reading} before
 * @param {Reading} after
 * @param {number} fraction
 */
export function quantile(before, after, fraction) {
  /** @param {number} bound */
  const within = (bound) => (after.buckets.get(bound) ?? 0) - (before.buckets.get(bound) ?? 0);
  const rank = fraction * within(Infinity);
  if (rank <= 0) return null;
  let lower = 0;
  for (const upper of after.buckets.keys()) {
    if (upper === Infinity) break;
    if (within(upper) >= rank) {
      return lower + ((upper - lower) * (rank - within(lower))) / (within(upper) - within(lower));
    }
    lower = upper;
  }
  return lower;
}
