// The names of principals and applications.

import { ascii, join, startsWith } from "../../support/assemblyscript/bytes";

export const STORE: Uint8Array = ascii("kv");
export const ROOT: Uint8Array = ascii("root");

const MAX_NAME: i32 = 64;
const APPLICATION_PREFIX: Uint8Array = ascii("app/");
const LOWER_CASE_AND_DIGITS: string = "abcdefghijklmnopqrstuvwxyz0123456789";

/** Which bytes may begin a name, and which may follow. */
class Alphabet {
  private readonly initial: Uint8Array;
  private readonly punctuation: Uint8Array;

  constructor(initial: string, punctuation: string) {
    this.initial = ascii(initial);
    this.punctuation = ascii(punctuation);
  }

  spells(name: Uint8Array): bool {
    if (name.length == 0 || name.length > MAX_NAME || !this.initial.includes(name[0])) return false;
    for (let index = 1; index < name.length; index++) {
      const byte = name[index];
      if (!this.initial.includes(byte) && !this.punctuation.includes(byte)) return false;
    }
    return true;
  }
}

const APPLICATION_ALPHABET: Alphabet = new Alphabet(LOWER_CASE_AND_DIGITS, "-_.");
const PRINCIPAL_ALPHABET: Alphabet = new Alphabet(
  LOWER_CASE_AND_DIGITS + "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "-_.@:"
);

export function isApplicationName(name: Uint8Array): bool {
  return APPLICATION_ALPHABET.spells(name);
}

/** None has a slash, so no one can be added, or acted as, under an application's principal. */
export function isPrincipalName(name: Uint8Array): bool {
  return PRINCIPAL_ALPHABET.spells(name);
}

/** The principal as which an application calls others. */
export function principalOf(application: Uint8Array): Uint8Array {
  return join(APPLICATION_PREFIX, application);
}

export function belongsToApplication(principal: Uint8Array): bool {
  return startsWith(principal, APPLICATION_PREFIX);
}
