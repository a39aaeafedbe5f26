// The protocol's cryptography, all of it through wasi-crypto.
#pragma once

#include "encoding.h"

typedef struct {
    u8 bytes[32];
} Digest, Secret, PublicKey;

typedef struct {
    u8 bytes[64];
} Signature;

typedef struct {
    bool present;
    Digest value;
} OptionalDigest, OptionalKey;

typedef struct {
    Secret key;
    u8 nonce[12];
} Cipher;

typedef struct {
    u32 pair;
    PublicKey public_key;
} SigningKey;

enum { TAG_LENGTH = 16 };

OptionalDigest read_optional_digest(Reader *reader);
void write_optional_digest(Buffer *buffer, OptionalDigest optional);

Digest hash(Parts message);
Digest hmac(Secret key, Parts message);
Secret derive(Secret parent, Bytes purpose);

#define HASH(...) hash(PARTS(__VA_ARGS__))
#define HMAC(key, ...) hmac(key, PARTS(__VA_ARGS__))

// The cipher for the one message that has this header.
Cipher cipher_for(Secret key, Bytes header);

// `out` takes TAG_LENGTH more bytes than the plaintext, and may start where that does.
void seal(Cipher cipher, Bytes plaintext, u8 *out);

// Replaces the contents of `plaintext`, which mean nothing if this fails.
bool unseal(Cipher cipher, Bytes ciphertext, Buffer *plaintext);

SigningKey signing_key_from(Secret seed);
Signature sign(const SigningKey *key, Parts message);

// The provider applies the one acceptance rule, to keys and to signatures (R3).
bool is_acceptable_key(PublicKey key);
bool verify(PublicKey key, const Signature *signature, Parts message);

PublicKey exchange_public_key(Secret private_key);

// Fails if the shared secret would be zero.
bool agree(Secret private_key, PublicKey public_key, Secret *shared);

// Spreads keys over a cache. Whoever makes keys collide gains only a miss.
size_t cache_index(PublicKey key, size_t slots);
