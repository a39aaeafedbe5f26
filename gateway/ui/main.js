// Shows the view that the URL's fragment names, and keeps it current.

import { fetchJson, fetchText, isProblem } from "./api.js";
import { showSilence, showStatus } from "./banners.js";
import { byId } from "./dom.js";
import { poll } from "./poll.js";
import "./receipts.js";
import { isAsking, startSignIn } from "./sign-in.js";
import { parse } from "./traffic.js";
import { showDiversity } from "./views/diversity.js";
import { listKeys } from "./views/keys.js";
import { startLedger } from "./views/ledger.js";
import { showOverview, showTraffic } from "./views/overview.js";
import { showReplicas } from "./views/replicas.js";

/** @import {Status} from "./api.js" */

const PERIOD_MS = 3000;
/** Unlike a status, metrics never wait for the cluster, so they are first to miss a hung gateway. */
const METRICS_PATIENCE_MS = 5000;

const links = [...byId("navigation").querySelectorAll("a")];
const currentLink = () => links.find((link) => link.hash === location.hash) ?? links[0];
/** @param {HTMLAnchorElement} link */
const viewOf = (link) => byId(`view-${link.hash.slice(1)}`);

const mayAsk = () => !isAsking();

const refreshStatus = poll(PERIOD_MS, mayAsk, async () => {
  /** @type {Status} */
  let status;
  try {
    status = await fetchJson("/v1/status");
  } catch (error) {
    if (!isProblem(error, "unauthenticated")) showSilence(error);
    return showOverview(null);
  }
  for (const show of [showStatus, showOverview, showReplicas, showDiversity]) show(status);
});

const refreshTraffic = poll(PERIOD_MS, mayAsk, async () => {
  try {
    showTraffic(parse(await fetchText("/metrics", { patienceMs: METRICS_PATIENCE_MS })));
  } catch (error) {
    if (isProblem(error, "unreachable")) showSilence(error);
    showTraffic(null);
  }
});

const refreshLedger = startLedger(() => mayAsk() && currentLink().hash === "#ledger");

function showView() {
  const current = currentLink();
  for (const link of links) {
    viewOf(link).hidden = link !== current;
    link.ariaCurrent = link === current ? "page" : null;
  }
  document.title = `${current.text} · SplitBFT`;
  if (mayAsk() && current.hash === "#keys") listKeys();
  refreshLedger();
}

function enterView() {
  showView();
  viewOf(currentLink()).querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

startSignIn(() => {
  enterView();
  refreshStatus();
  refreshTraffic();
});
addEventListener("hashchange", enterView);
showView();
refreshStatus();
refreshTraffic();
