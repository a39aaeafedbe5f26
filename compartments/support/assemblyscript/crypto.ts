// Hashes, ciphers, signatures and key agreement, all done by the wasi-crypto provider.

import { ascii, join, unfilled } from "./bytes";
import * as provider from "./wasi_crypto";
import { AlgorithmType, Code, Handle, OptionalHandle, RAW } from "./wasi_crypto";

export const DIGEST_LENGTH: i32 = 32;
export const KEY_LENGTH: i32 = 32;
export const SIGNATURE_LENGTH: i32 = 64;
export const NONCE_LENGTH: i32 = 12;
export const TAG_LENGTH: i32 = 16;

const SHA_256: Uint8Array = ascii("SHA-256");
const HMAC_SHA_256: Uint8Array = ascii("HMAC/SHA-256");
const AES_256_GCM: Uint8Array = ascii("AES-256-GCM");
const ED25519: Uint8Array = ascii("Ed25519");
const X25519: Uint8Array = ascii("X25519");
const NONCE_OPTION: Uint8Array = ascii("nonce");
const ZERO_NONCE: Uint8Array = new Uint8Array(NONCE_LENGTH);

/** The provider never gives out this handle. */
const NO_HANDLE: Handle = 0;
/** Where each call leaves its result. */
const RESULT: usize = memory.data(4, 4);
const KEY: OptionalHandle = changetype<OptionalHandle>(memory.data(8, 4));
const OPTIONS: OptionalHandle = changetype<OptionalHandle>(memory.data(8, 4));

function check(code: Code): void {
  assert(code == Code.Success);
}

function result(code: Code): Handle {
  check(code);
  return load<Handle>(RESULT);
}

function pull(output: Handle, length: i32): Uint8Array {
  const bytes = new Uint8Array(length);
  check(provider.arrayOutputPull(output, bytes.dataStart, length, RESULT));
  return bytes;
}

function openState(name: Uint8Array, key: Handle, options: Handle): Handle {
  KEY.absent = key == NO_HANDLE;
  KEY.value = key;
  OPTIONS.absent = options == NO_HANDLE;
  OPTIONS.value = options;
  return result(provider.symmetricStateOpen(name.dataStart, name.length, KEY, OPTIONS, RESULT));
}

function openKeyedState(name: Uint8Array, raw: Uint8Array, options: Handle): Handle {
  const key = result(
    provider.symmetricKeyImport(name.dataStart, name.length, raw.dataStart, raw.length, RESULT)
  );
  const state = openState(name, key, options);
  check(provider.symmetricKeyClose(key));
  return state;
}

function absorb(state: Handle, part: Uint8Array): void {
  check(provider.symmetricStateAbsorb(state, part.dataStart, part.length));
}

/** SHA-256 of the parts, end to end. */
export function hash(
  first: Uint8Array, second: Uint8Array | null = null, third: Uint8Array | null = null
): Uint8Array {
  const state = openState(SHA_256, NO_HANDLE, NO_HANDLE);
  absorb(state, first);
  if (second) absorb(state, second);
  if (third) absorb(state, third);
  const digest = unfilled(DIGEST_LENGTH);
  check(provider.symmetricStateSqueeze(state, digest.dataStart, digest.length));
  check(provider.symmetricStateClose(state));
  return digest;
}

/** HMAC-SHA-256 of the parts, end to end. */
export function hmac(
  key: Uint8Array, first: Uint8Array, second: Uint8Array | null = null
): Uint8Array {
  const state = openKeyedState(HMAC_SHA_256, key, NO_HANDLE);
  absorb(state, first);
  if (second) absorb(state, second);
  const tag = result(provider.symmetricStateSqueezeTag(state, RESULT));
  const digest = unfilled(DIGEST_LENGTH);
  check(provider.symmetricTagPull(tag, digest.dataStart, digest.length, RESULT));
  check(provider.symmetricStateClose(state));
  return digest;
}

export function derive(parent: Uint8Array, purpose: string): Uint8Array {
  return hmac(parent, ascii("splitbft " + purpose));
}

function openCipher(key: Uint8Array, nonce: Uint8Array): Handle {
  const options = result(provider.optionsOpen(AlgorithmType.Symmetric, RESULT));
  const name = NONCE_OPTION;
  check(provider.optionsSet(options, name.dataStart, name.length, nonce.dataStart, nonce.length));
  const state = openKeyedState(AES_256_GCM, key, options);
  check(provider.optionsClose(options));
  return state;
}

export function encrypt(key: Uint8Array, nonce: Uint8Array, plain: Uint8Array): Uint8Array {
  const state = openCipher(key, nonce);
  const sealed = unfilled(plain.length + TAG_LENGTH);
  const code = provider.symmetricStateEncrypt(
    state, sealed.dataStart, sealed.length, plain.dataStart, plain.length, RESULT
  );
  check(code);
  check(provider.symmetricStateClose(state));
  return sealed;
}

export function decrypt(key: Uint8Array, nonce: Uint8Array, sealed: Uint8Array): Uint8Array | null {
  if (sealed.length < TAG_LENGTH) return null;
  const state = openCipher(key, nonce);
  const plain = unfilled(sealed.length - TAG_LENGTH);
  const code = provider.symmetricStateDecrypt(
    state, plain.dataStart, plain.length, sealed.dataStart, sealed.length, RESULT
  );
  check(provider.symmetricStateClose(state));
  if (code == Code.InvalidTag) return null;
  check(code);
  return plain;
}

/** A header serves one plaintext only, so each message has its own key and the nonce is fixed. */
export function seal(key: Uint8Array, header: Uint8Array, plain: Uint8Array): Uint8Array {
  return encrypt(hmac(key, header), ZERO_NONCE, plain);
}

export function unseal(key: Uint8Array, header: Uint8Array, sealed: Uint8Array): Uint8Array | null {
  return decrypt(hmac(key, header), ZERO_NONCE, sealed);
}

function importSecretKey(type: AlgorithmType, name: Uint8Array, raw: Uint8Array): Handle {
  const code = provider.secretKeyImport(
    type, name.dataStart, name.length, raw.dataStart, raw.length, RAW, RESULT
  );
  return result(code);
}

/** Gives `NO_HANDLE` for a key that the provider refuses. */
function importPublicKey(type: AlgorithmType, name: Uint8Array, raw: Uint8Array): Handle {
  const code = provider.publicKeyImport(
    type, name.dataStart, name.length, raw.dataStart, raw.length, RAW, RESULT
  );
  return code == Code.InvalidKey ? NO_HANDLE : result(code);
}

function publicHalf(secretKey: Handle): Uint8Array {
  const key = result(provider.publicKeyFromSecretKey(secretKey, RESULT));
  const raw = pull(result(provider.publicKeyExport(key, RAW, RESULT)), KEY_LENGTH);
  check(provider.publicKeyClose(key));
  return raw;
}

/** An Ed25519 pair, which lives as long as the keep. */
export class SigningKey {
  readonly publicKey: Uint8Array;
  private readonly pair: Handle;

  constructor(seed: Uint8Array) {
    const secretKey = importSecretKey(AlgorithmType.Signatures, ED25519, seed);
    const publicKey = publicHalf(secretKey);
    check(provider.secretKeyClose(secretKey));
    const raw = join(seed, publicKey);
    const code = provider.keyPairImport(
      AlgorithmType.Signatures, ED25519.dataStart, ED25519.length, raw.dataStart, raw.length, RAW,
      RESULT
    );
    this.pair = result(code);
    this.publicKey = publicKey;
  }

  sign(message: Uint8Array): Uint8Array {
    const state = result(provider.signatureStateOpen(this.pair, RESULT));
    check(provider.signatureStateUpdate(state, message.dataStart, message.length));
    const signature = result(provider.signatureStateSign(state, RESULT));
    const raw = pull(result(provider.signatureExport(signature, RAW, RESULT)), SIGNATURE_LENGTH);
    check(provider.signatureClose(signature));
    check(provider.signatureStateClose(state));
    return raw;
  }
}

/** An Ed25519 public key, to be closed after use. The provider alone judges it (R3). */
export class VerifyingKey {
  private readonly handle: Handle;

  constructor(raw: Uint8Array) {
    this.handle = importPublicKey(AlgorithmType.Signatures, ED25519, raw);
  }

  get acceptable(): bool {
    return this.handle != NO_HANDLE;
  }

  verifies(message: Uint8Array, raw: Uint8Array): bool {
    if (!this.acceptable) return false;
    const imported = provider.signatureImport(
      ED25519.dataStart, ED25519.length, raw.dataStart, raw.length, RAW, RESULT
    );
    const signature = result(imported);
    const state = result(provider.signatureVerificationStateOpen(this.handle, RESULT));
    check(provider.signatureVerificationStateUpdate(state, message.dataStart, message.length));
    const code = provider.signatureVerificationStateVerify(state, signature);
    check(provider.signatureVerificationStateClose(state));
    check(provider.signatureClose(signature));
    if (code == Code.VerificationFailed || code == Code.InvalidSignature) return false;
    check(code);
    return true;
  }

  close(): void {
    if (this.acceptable) check(provider.publicKeyClose(this.handle));
  }
}

export function isAcceptableKey(raw: Uint8Array): bool {
  const key = new VerifyingKey(raw);
  key.close();
  return key.acceptable;
}

export function verify(publicKey: Uint8Array, message: Uint8Array, signature: Uint8Array): bool {
  const key = new VerifyingKey(publicKey);
  const verified = key.verifies(message, signature);
  key.close();
  return verified;
}

/** An X25519 pair, to be closed after use. */
export class ExchangeKey {
  readonly publicKey: Uint8Array;
  private readonly secretKey: Handle;

  constructor(seed: Uint8Array) {
    const secretKey = importSecretKey(AlgorithmType.KeyExchange, X25519, seed);
    this.secretKey = secretKey;
    this.publicKey = publicHalf(secretKey);
  }

  /** The shared secret, or null if it would be all zeros. */
  agree(publicKey: Uint8Array): Uint8Array | null {
    const other = importPublicKey(AlgorithmType.KeyExchange, X25519, publicKey);
    if (other == NO_HANDLE) return null;
    const code = provider.kxDh(other, this.secretKey, RESULT);
    const shared = code != Code.InvalidKey ? pull(result(code), KEY_LENGTH) : null;
    check(provider.publicKeyClose(other));
    return shared;
  }

  close(): void {
    check(provider.secretKeyClose(this.secretKey));
  }
}
