// The cluster's secret, and the keys that come from it.

import { ExchangeKey, derive } from "../../support/assemblyscript/crypto";

export class ClusterKeys {
  /** Its public half is the roster's commitment. */
  readonly cluster: ExchangeKey;
  readonly record: Uint8Array;
  readonly recordNonce: Uint8Array;
  readonly random: Uint8Array;
  readonly salt: Uint8Array;
  readonly wrap: Uint8Array;

  constructor(readonly secret: Uint8Array, readonly generation: u32) {
    this.cluster = new ExchangeKey(derive(secret, "cluster key"));
    this.record = derive(secret, "record");
    this.recordNonce = derive(secret, "record nonce");
    this.random = derive(secret, "random");
    this.salt = derive(secret, "salt");
    this.wrap = derive(secret, "wrap");
  }
}
