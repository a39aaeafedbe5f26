// The wasi-crypto calls that the compartments use. Each returns an error code.
#pragma once

#include "wasi.h"

typedef u32 Handle; // Never 0.

typedef struct {
    u8 absent;
    Handle value;
} OptionalHandle;

enum { TYPE_SIGNATURES, TYPE_SYMMETRIC, TYPE_KEY_EXCHANGE };
enum { ENCODING_RAW };
enum {
    SUCCESS = 0,
    INVALID_KEY = 8,
    VERIFICATION_FAILED = 10,
    INVALID_SIGNATURE = 13,
    INVALID_TAG = 21,
};

#define CRYPTO_COMMON "wasi_ephemeral_crypto_common"
#define CRYPTO_SYMMETRIC "wasi_ephemeral_crypto_symmetric"
#define CRYPTO_ASYMMETRIC "wasi_ephemeral_crypto_asymmetric_common"
#define CRYPTO_SIGNATURES "wasi_ephemeral_crypto_signatures"
#define CRYPTO_KX "wasi_ephemeral_crypto_kx"

IMPORT(CRYPTO_COMMON, options_open)
u32 options_open(u32 type, Handle *options);
IMPORT(CRYPTO_COMMON, options_set)
u32 options_set(Handle options, const u8 *name, size_t name_length, const u8 *value, size_t length);
IMPORT(CRYPTO_COMMON, options_close)
u32 options_close(Handle options);
IMPORT(CRYPTO_COMMON, array_output_pull)
u32 array_output_pull(Handle output, u8 *out, size_t out_length, u32 *written);

IMPORT(CRYPTO_SYMMETRIC, symmetric_key_import)
u32 symmetric_key_import(const u8 *name, size_t name_length, const u8 *raw, size_t length,
                         Handle *key);
IMPORT(CRYPTO_SYMMETRIC, symmetric_key_close)
u32 symmetric_key_close(Handle key);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_open)
u32 symmetric_state_open(const u8 *name, size_t name_length, const OptionalHandle *key,
                         const OptionalHandle *options, Handle *state);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_absorb)
u32 symmetric_state_absorb(Handle state, const u8 *data, size_t length);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_squeeze)
u32 symmetric_state_squeeze(Handle state, u8 *out, size_t out_length);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_squeeze_tag)
u32 symmetric_state_squeeze_tag(Handle state, Handle *tag);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_encrypt)
u32 symmetric_state_encrypt(Handle state, u8 *out, size_t out_length, const u8 *data, size_t length,
                            u32 *written);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_decrypt)
u32 symmetric_state_decrypt(Handle state, u8 *out, size_t out_length, const u8 *data, size_t length,
                            u32 *written);
IMPORT(CRYPTO_SYMMETRIC, symmetric_state_close)
u32 symmetric_state_close(Handle state);
IMPORT(CRYPTO_SYMMETRIC, symmetric_tag_pull)
u32 symmetric_tag_pull(Handle tag, u8 *out, size_t out_length, u32 *written);

IMPORT(CRYPTO_ASYMMETRIC, keypair_import)
u32 keypair_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                   u32 encoding, Handle *pair);
IMPORT(CRYPTO_ASYMMETRIC, publickey_import)
u32 publickey_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                     u32 encoding, Handle *public_key);
IMPORT(CRYPTO_ASYMMETRIC, publickey_from_secretkey)
u32 publickey_from_secretkey(Handle secret_key, Handle *public_key);
IMPORT(CRYPTO_ASYMMETRIC, publickey_export)
u32 publickey_export(Handle public_key, u32 encoding, Handle *output);
IMPORT(CRYPTO_ASYMMETRIC, publickey_close)
u32 publickey_close(Handle public_key);
IMPORT(CRYPTO_ASYMMETRIC, secretkey_import)
u32 secretkey_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                     u32 encoding, Handle *secret_key);
IMPORT(CRYPTO_ASYMMETRIC, secretkey_close)
u32 secretkey_close(Handle secret_key);

IMPORT(CRYPTO_SIGNATURES, signature_import)
u32 signature_import(const u8 *name, size_t name_length, const u8 *raw, size_t length, u32 encoding,
                     Handle *signature);
IMPORT(CRYPTO_SIGNATURES, signature_export)
u32 signature_export(Handle signature, u32 encoding, Handle *output);
IMPORT(CRYPTO_SIGNATURES, signature_close)
u32 signature_close(Handle signature);
IMPORT(CRYPTO_SIGNATURES, signature_state_open)
u32 signature_state_open(Handle pair, Handle *state);
IMPORT(CRYPTO_SIGNATURES, signature_state_update)
u32 signature_state_update(Handle state, const u8 *data, size_t length);
IMPORT(CRYPTO_SIGNATURES, signature_state_sign)
u32 signature_state_sign(Handle state, Handle *signature);
IMPORT(CRYPTO_SIGNATURES, signature_state_close)
u32 signature_state_close(Handle state);
IMPORT(CRYPTO_SIGNATURES, signature_verification_state_open)
u32 signature_verification_state_open(Handle public_key, Handle *state);
IMPORT(CRYPTO_SIGNATURES, signature_verification_state_update)
u32 signature_verification_state_update(Handle state, const u8 *data, size_t length);
IMPORT(CRYPTO_SIGNATURES, signature_verification_state_verify)
u32 signature_verification_state_verify(Handle state, Handle signature);
IMPORT(CRYPTO_SIGNATURES, signature_verification_state_close)
u32 signature_verification_state_close(Handle state);

IMPORT(CRYPTO_KX, kx_dh)
u32 kx_dh(Handle public_key, Handle secret_key, Handle *output);
