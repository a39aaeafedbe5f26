// The wasi-crypto imports, as docs/imports.md lists them. Only crypto.ts calls these.

export type Handle = u32;

@unmanaged
export class OptionalHandle {
  absent: bool;
  value: Handle;
}

export const enum AlgorithmType {
  Signatures = 0,
  Symmetric = 1,
  KeyExchange = 2,
}

/** Success, and the errors that hostile input can cause. */
export const enum Code {
  Success = 0,
  InvalidKey = 8,
  VerificationFailed = 10,
  InvalidSignature = 13,
  InvalidTag = 21,
}

export const RAW: u32 = 0;

@external("wasi_ephemeral_crypto_common", "options_open")
export declare function optionsOpen(type: u32, options: usize): Code;
@external("wasi_ephemeral_crypto_common", "options_set")
export declare function optionsSet(
  options: Handle, name: usize, nameLength: u32, value: usize, length: u32
): Code;
@external("wasi_ephemeral_crypto_common", "options_close")
export declare function optionsClose(options: Handle): Code;
@external("wasi_ephemeral_crypto_common", "array_output_pull")
export declare function arrayOutputPull(
  output: Handle, out: usize, outLength: u32, written: usize
): Code;

@external("wasi_ephemeral_crypto_symmetric", "symmetric_key_import")
export declare function symmetricKeyImport(
  name: usize, nameLength: u32, raw: usize, length: u32, key: usize
): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_key_close")
export declare function symmetricKeyClose(key: Handle): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_open")
export declare function symmetricStateOpen(
  name: usize, nameLength: u32, key: OptionalHandle, options: OptionalHandle, state: usize
): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_absorb")
export declare function symmetricStateAbsorb(state: Handle, data: usize, length: u32): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_squeeze")
export declare function symmetricStateSqueeze(state: Handle, out: usize, outLength: u32): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_squeeze_tag")
export declare function symmetricStateSqueezeTag(state: Handle, tag: usize): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_encrypt")
export declare function symmetricStateEncrypt(
  state: Handle, out: usize, outLength: u32, data: usize, length: u32, written: usize
): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_decrypt")
export declare function symmetricStateDecrypt(
  state: Handle, out: usize, outLength: u32, data: usize, length: u32, written: usize
): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_state_close")
export declare function symmetricStateClose(state: Handle): Code;
@external("wasi_ephemeral_crypto_symmetric", "symmetric_tag_pull")
export declare function symmetricTagPull(
  tag: Handle, out: usize, outLength: u32, written: usize
): Code;

@external("wasi_ephemeral_crypto_asymmetric_common", "keypair_import")
export declare function keyPairImport(
  type: u32, name: usize, nameLength: u32, raw: usize, length: u32, encoding: u32, pair: usize
): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "publickey_import")
export declare function publicKeyImport(
  type: u32, name: usize, nameLength: u32, raw: usize, length: u32, encoding: u32, key: usize
): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "publickey_from_secretkey")
export declare function publicKeyFromSecretKey(secretKey: Handle, publicKey: usize): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "publickey_export")
export declare function publicKeyExport(key: Handle, encoding: u32, output: usize): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "publickey_close")
export declare function publicKeyClose(key: Handle): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "secretkey_import")
export declare function secretKeyImport(
  type: u32, name: usize, nameLength: u32, raw: usize, length: u32, encoding: u32, key: usize
): Code;
@external("wasi_ephemeral_crypto_asymmetric_common", "secretkey_close")
export declare function secretKeyClose(key: Handle): Code;

@external("wasi_ephemeral_crypto_signatures", "signature_import")
export declare function signatureImport(
  name: usize, nameLength: u32, raw: usize, length: u32, encoding: u32, signature: usize
): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_export")
export declare function signatureExport(signature: Handle, encoding: u32, output: usize): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_close")
export declare function signatureClose(signature: Handle): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_state_open")
export declare function signatureStateOpen(pair: Handle, state: usize): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_state_update")
export declare function signatureStateUpdate(state: Handle, data: usize, length: u32): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_state_sign")
export declare function signatureStateSign(state: Handle, signature: usize): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_state_close")
export declare function signatureStateClose(state: Handle): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_verification_state_open")
export declare function signatureVerificationStateOpen(key: Handle, state: usize): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_verification_state_update")
export declare function signatureVerificationStateUpdate(
  state: Handle, data: usize, length: u32
): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_verification_state_verify")
export declare function signatureVerificationStateVerify(state: Handle, signature: Handle): Code;
@external("wasi_ephemeral_crypto_signatures", "signature_verification_state_close")
export declare function signatureVerificationStateClose(state: Handle): Code;

@external("wasi_ephemeral_crypto_kx", "kx_dh")
export declare function kxDh(publicKey: Handle, secretKey: Handle, output: usize): Code;
