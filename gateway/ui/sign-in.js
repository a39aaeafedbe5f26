// Asks for a token or a password when the gateway wants one. A certificate needs nothing here.

import { credentials, fetchJson, fetchText, useToken } from "./api.js";
import { busy, byId, failure, notice, onSubmit } from "./dom.js";

const form = byId("sign-in");
const message = byId("sign-in-notice");
const signOut = byId("sign-out");

/** @param {string} id */
const field = (id) => byId(id, HTMLInputElement);

export function isAsking() {
  return !form.hidden;
}

/**
 * The views are only hidden, so an edit outlasts a login that runs out.
 * @param {boolean} asks
 */
function ask(asks) {
  form.hidden = !asks;
  byId("views").hidden = byId("navigation").hidden = asks;
}

/** @param {() => void} onSignedIn */
export function startSignIn(onSignedIn) {
  credentials.addEventListener("refused", () => {
    if (isAsking()) return;
    const isOver = !signOut.hidden;
    message.replaceChildren(isOver ? notice("warn", "Your sign-in has ended.") : "");
    useToken("");
    ask(true);
    field("token").focus();
  });

  /** @type {string | undefined} The user or token for which the views were filled. */
  let holder;

  /**
   * @param {string} who
   * @param {() => Promise<string>} obtain
   */
  const signIn = (who, obtain) =>
    busy(form, async () => {
      try {
        const token = await obtain();
        if (!/^[!-~]+$/.test(token)) throw new Error("a token is ASCII, and has no spaces");
        useToken(token);
        // It needs credentials and no cluster, so an outage locks nobody out.
        await fetchText("/metrics");
      } catch (error) {
        useToken("");
        return message.replaceChildren(failure("Not signed in.", error));
      }
      // The hidden views hold what the earlier one could read.
      if ((holder ??= who) !== who) return location.reload();
      field("token").value = field("password").value = "";
      signOut.hidden = false;
      ask(false);
      onSignedIn();
    });

  onSubmit("by-token", () => {
    const token = field("token").value.trim();
    return signIn(`token ${token}`, async () => token);
  });
  onSubmit("by-password", () => {
    const user = { name: field("user").value.trim(), password: field("password").value };
    const body = JSON.stringify(user);
    return signIn(
      `user ${user.name}`,
      async () => (await fetchJson("/v3/auth/authenticate", { body })).token,
    );
  });
  signOut.addEventListener("click", () => location.reload());
}
