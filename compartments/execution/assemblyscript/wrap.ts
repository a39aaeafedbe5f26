// The secret on its way to a new Execution (R18). A wrap is HPKE (RFC 9180) in base mode, put
// together from the provider's X25519, HMAC and AES-GCM.

import { EMPTY, ascii, join } from "../../support/assemblyscript/bytes";
import {
  ExchangeKey, KEY_LENGTH, NONCE_LENGTH, TAG_LENGTH, decrypt, encrypt, hmac,
} from "../../support/assemblyscript/crypto";
import { Writer } from "../../support/assemblyscript/encoding";
import { ClusterKeys } from "./key";

export const WRAP_LENGTH: i32 = KEY_LENGTH + KEY_LENGTH + TAG_LENGTH;

/** DHKEM(X25519, HKDF-SHA256). */
const KEM_SUITE: string = "KEM\x00\x20";
/** That KEM, with HKDF-SHA256 and AES-256-GCM. */
const SUITE: string = "HPKE\x00\x20\x00\x01\x00\x02";
const BASE_MODE: u8 = 0;

function labeledExtract(
  suite: string, salt: Uint8Array, label: string, material: Uint8Array
): Uint8Array {
  return hmac(salt, ascii("HPKE-v1" + suite + label), material);
}

/** No key here is longer than a digest, so HKDF needs only its first block. */
function labeledExpand(
  suite: string, key: Uint8Array, label: string, context: Uint8Array, length: i32
): Uint8Array {
  const info = new Writer().u8(0).u8(length).fixed(ascii("HPKE-v1" + suite + label)).fixed(context);
  return hmac(key, info.u8(1).view()).subarray(0, length);
}

class KeySchedule {
  readonly key: Uint8Array;
  readonly nonce: Uint8Array;

  /** It binds the roster, so a host cannot pass the secret off as another roster's. */
  constructor(
    agreed: Uint8Array, encapsulated: Uint8Array, recipient: Uint8Array, rosterHash: Uint8Array
  ) {
    const extracted = labeledExtract(KEM_SUITE, EMPTY, "eae_prk", agreed);
    const parties = join(encapsulated, recipient);
    const shared = labeledExpand(KEM_SUITE, extracted, "shared_secret", parties, KEY_LENGTH);
    const context = new Writer()
      .u8(BASE_MODE)
      .fixed(labeledExtract(SUITE, EMPTY, "psk_id_hash", EMPTY))
      .fixed(labeledExtract(SUITE, EMPTY, "info_hash", join(ascii("splitbft wrap"), rosterHash)))
      .view();
    const secret = labeledExtract(SUITE, shared, "secret", EMPTY);
    this.key = labeledExpand(SUITE, secret, "key", context, KEY_LENGTH);
    this.nonce = labeledExpand(SUITE, secret, "base_nonce", context, NONCE_LENGTH);
  }
}

/** The ephemeral key is derived, so all correct Executions make the same wrap. */
export function wrap(keys: ClusterKeys, rosterHash: Uint8Array, recipient: Uint8Array): Uint8Array {
  const ephemeral = new ExchangeKey(hmac(keys.wrap, rosterHash, recipient));
  const agreed = ephemeral.agree(recipient);
  ephemeral.close();
  if (!agreed) return new Uint8Array(WRAP_LENGTH);
  const schedule = new KeySchedule(agreed, ephemeral.publicKey, recipient, rosterHash);
  return join(ephemeral.publicKey, encrypt(schedule.key, schedule.nonce, keys.secret));
}

export function unwrap(
  wrapped: Uint8Array, rosterHash: Uint8Array, recipient: ExchangeKey
): Uint8Array | null {
  const encapsulated = wrapped.subarray(0, KEY_LENGTH);
  const agreed = recipient.agree(encapsulated);
  if (!agreed) return null;
  const schedule = new KeySchedule(agreed, encapsulated, recipient.publicKey, rosterHash);
  return decrypt(schedule.key, schedule.nonce, wrapped.subarray(KEY_LENGTH));
}
