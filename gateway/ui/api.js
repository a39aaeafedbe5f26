// The gateway's API, and the shapes of its answers (gateway/openapi.json, docs/status.md).

/**
 * @typedef {{compartment: string, language: string, backend: string, protection: string,
 *   measurement: string}} Keep
 * @typedef {{id: number, address: string, up: boolean, ready: boolean, waiting: boolean,
 *   importing: {done: number, total: number}?, error: string?, primary: boolean, view: number?,
 *   cut_off: boolean, epoch: number?, executed: number?, checkpoint: number?,
 *   state_digest: string?, keeps: Keep[]}} Replica
 * @typedef {"survives" | "exposed_earlier" | "lost"} Verdict
 * @typedef {{languages: string[], compartment: string?, replicas: number[], correctness: Verdict,
 *   progress: Verdict, secrecy: Verdict}} Failure
 * @typedef {{state: string, summary: string, advice: string?}} Health
 * @typedef {{cluster_id: string, health: Health, warning: string?, epoch: number?, quorum: number?,
 *   replicas: Replica[],
 *   diversity: {failures: Failure[], shared: string[], whole_history: boolean}?}} Status
 * @typedef {{size: number, root: string, height: number, epoch: number,
 *   protection: string}} Checkpoint
 */

/** A gateway gives up on the cluster after its `--timeout`, which is 10 s unless set. */
const PATIENCE_MS = 30_000;

/** It lives only here, so it is in no URL and no storage. */
let token = "";

/** Fires `refused` when the gateway wants other credentials. */
export const credentials = new EventTarget();

export class Problem extends Error {
  /**
   * @param {string} code The API's, or `unreachable`
   * @param {string} detail
   */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** @param {string} next */
export function useToken(next) {
  token = next;
}

/**
 * @param {string} path
 * @param {{body?: BodyInit, headers?: Record<string, string>, patienceMs?: number}} [request]
 *   A body makes it a POST
 * @returns {Promise<string>}
 */
export async function fetchText(path, { body, headers, patienceMs = PATIENCE_MS } = {}) {
  const sent = token;
  let response, text;
  try {
    response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: sent ? { ...headers, authorization: `Bearer ${sent}` } : headers,
      body,
      signal: AbortSignal.timeout(patienceMs),
    });
    text = await response.text();
  } catch {
    throw new Problem("unreachable", "the gateway does not answer");
  }
  if (response.ok) return text;
  if (response.status === 401 && sent === token) credentials.dispatchEvent(new Event("refused"));
  const problem = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : {};
  // etcd's routes, by which a user logs in, have `message`.
  const detail = problem.detail ?? problem.message?.replace("etcdserver: ", "");
  throw new Problem(problem.code ?? "internal", detail ?? `the answer was ${response.status}`);
}

/**
 * @param {Parameters<typeof fetchText>} request
 * @returns {Promise<any>}
 */
export async function fetchJson(...request) {
  return JSON.parse(await fetchText(...request));
}

/**
 * @param {unknown} error
 * @param {...string} codes
 */
export function isProblem(error, ...codes) {
  return error instanceof Problem && codes.includes(error.code);
}
