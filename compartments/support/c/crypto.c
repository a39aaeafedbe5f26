#include "crypto.h"

#include "rules.h"
#include "wasi_crypto.h"

// An algorithm's or option's name, as the two arguments that the imports take.
#define NAME(literal) TEXT(literal).data, TEXT(literal).length

static const OptionalHandle ABSENT = {.absent = true};

// Importing a key decompresses it, so the handles of recent ones stay open.
static struct {
    PublicKey key;
    Handle handle;
} verifying_keys[4096];

static void must(u32 error) {
    ensure(error == SUCCESS);
}

// For a call that hostile input can fail in one way.
static bool succeeded(u32 error, u32 possible) {
    ensure(error == SUCCESS || error == possible);
    return error == SUCCESS;
}

// A call costs more than copying a short message together.
static void feed(u32 (*update)(Handle, const u8 *, size_t), Handle state, Parts message) {
    u8 joined[512];
    if (message.count > 1 && parts_length(message) <= sizeof joined) {
        must(update(state, joined, (size_t)(parts_copy(joined, message) - joined)));
        return;
    }
    for (size_t index = 0; index < message.count; index++) {
        must(update(state, message.pieces[index].data, message.pieces[index].length));
    }
}

static void pull(Handle output, u8 *out, size_t length) {
    u32 written;
    must(array_output_pull(output, out, length, &written));
    ensure(written == length);
}

OptionalDigest read_optional_digest(Reader *reader) {
    OptionalDigest optional = {.present = read_bool(reader)};
    if (optional.present) {
        READ(reader, optional.value);
    }
    return optional;
}

void write_optional_digest(Buffer *buffer, OptionalDigest optional) {
    write_u8(buffer, optional.present);
    if (optional.present) {
        write_raw(buffer, VIEW(optional.value));
    }
}

Digest hash(Parts message) {
    Handle state;
    Digest digest;
    must(symmetric_state_open(NAME("SHA-256"), &ABSENT, &ABSENT, &state));
    feed(symmetric_state_absorb, state, message);
    must(symmetric_state_squeeze(state, digest.bytes, sizeof digest));
    must(symmetric_state_close(state));
    return digest;
}

Digest hmac(Secret key, Parts message) {
    OptionalHandle imported = {0};
    Handle state, tag;
    Digest digest;
    u32 written;
    must(symmetric_key_import(NAME("HMAC/SHA-256"), key.bytes, sizeof key, &imported.value));
    must(symmetric_state_open(NAME("HMAC/SHA-256"), &imported, &ABSENT, &state));
    feed(symmetric_state_absorb, state, message);
    must(symmetric_state_squeeze_tag(state, &tag));
    must(symmetric_tag_pull(tag, digest.bytes, sizeof digest, &written));
    must(symmetric_state_close(state));
    must(symmetric_key_close(imported.value));
    return digest;
}

Secret derive(Secret parent, Bytes purpose) {
    return HMAC(parent, TEXT("splitbft "), purpose);
}

Cipher cipher_for(Secret key, Bytes header) {
    return (Cipher){.key = HMAC(key, header)};
}

static Handle open_cipher(Cipher cipher) {
    OptionalHandle key = {0}, options = {0};
    Handle state;
    must(symmetric_key_import(NAME("AES-256-GCM"), cipher.key.bytes, sizeof(Secret), &key.value));
    must(options_open(TYPE_SYMMETRIC, &options.value));
    must(options_set(options.value, NAME("nonce"), cipher.nonce, sizeof cipher.nonce));
    must(symmetric_state_open(NAME("AES-256-GCM"), &key, &options, &state));
    must(options_close(options.value));
    must(symmetric_key_close(key.value));
    return state;
}

void seal(Cipher cipher, Bytes plaintext, u8 *out) {
    Handle state = open_cipher(cipher);
    u32 written;
    must(symmetric_state_encrypt(state, out, plaintext.length + TAG_LENGTH, plaintext.data,
                                 plaintext.length, &written));
    must(symmetric_state_close(state));
}

bool unseal(Cipher cipher, Bytes ciphertext, Buffer *plaintext) {
    plaintext->length = 0;
    REQUIRE(R4, ciphertext.length >= TAG_LENGTH, false);
    size_t length = ciphertext.length - TAG_LENGTH;
    Handle state = open_cipher(cipher);
    u32 written;
    u32 error = symmetric_state_decrypt(state, buffer_extend(plaintext, length), length,
                                        ciphertext.data, ciphertext.length, &written);
    must(symmetric_state_close(state));
    return succeeded(error, INVALID_TAG);
}

static Handle import_secret_key(u32 type, Bytes algorithm, Secret key) {
    Handle handle;
    must(secretkey_import(type, algorithm.data, algorithm.length, key.bytes, sizeof key,
                          ENCODING_RAW, &handle));
    return handle;
}

// Returns 0 for a key that the provider refuses.
static Handle import_public_key(u32 type, Bytes algorithm, PublicKey key) {
    Handle handle;
    u32 error = publickey_import(type, algorithm.data, algorithm.length, key.bytes, sizeof key,
                                 ENCODING_RAW, &handle);
    return succeeded(error, INVALID_KEY) ? handle : 0;
}

static PublicKey public_half(u32 type, Bytes algorithm, Secret key) {
    Handle secret_key = import_secret_key(type, algorithm, key), public_key, output;
    PublicKey exported;
    must(publickey_from_secretkey(secret_key, &public_key));
    must(publickey_export(public_key, ENCODING_RAW, &output));
    pull(output, exported.bytes, sizeof exported);
    must(publickey_close(public_key));
    must(secretkey_close(secret_key));
    return exported;
}

SigningKey signing_key_from(Secret seed) {
    SigningKey key = {.public_key = public_half(TYPE_SIGNATURES, TEXT("Ed25519"), seed)};
    Secret halves[] = {seed, key.public_key};
    must(keypair_import(TYPE_SIGNATURES, NAME("Ed25519"), (const u8 *)halves, sizeof halves,
                        ENCODING_RAW, &key.pair));
    return key;
}

Signature sign(const SigningKey *key, Parts message) {
    Handle state, made, output;
    Signature signature;
    must(signature_state_open(key->pair, &state));
    feed(signature_state_update, state, message);
    must(signature_state_sign(state, &made));
    must(signature_export(made, ENCODING_RAW, &output));
    pull(output, signature.bytes, sizeof signature);
    must(signature_close(made));
    must(signature_state_close(state));
    return signature;
}

size_t cache_index(PublicKey key, size_t slots) {
    return (key.bytes[0] + ((size_t)key.bytes[1] << 8)) % slots;
}

static Handle verifying_key(PublicKey key) {
    size_t index = cache_index(key, COUNT(verifying_keys));
    Handle *handle = &verifying_keys[index].handle;
    if (*handle && SAME(verifying_keys[index].key, key)) {
        return *handle;
    }
    if (*handle) {
        must(publickey_close(*handle));
    }
    verifying_keys[index].key = key;
    *handle = import_public_key(TYPE_SIGNATURES, TEXT("Ed25519"), key);
    return *handle;
}

bool is_acceptable_key(PublicKey key) {
    return verifying_key(key) != 0;
}

bool verify(PublicKey key, const Signature *signature, Parts message) {
    Handle public_key = verifying_key(key), imported, state;
    REQUIRE(R3, public_key != 0, false);
    must(signature_import(NAME("Ed25519"), signature->bytes, sizeof *signature, ENCODING_RAW,
                          &imported));
    must(signature_verification_state_open(public_key, &state));
    feed(signature_verification_state_update, state, message);
    u32 error = signature_verification_state_verify(state, imported);
    must(signature_verification_state_close(state));
    must(signature_close(imported));
    // Providers differ in which of the two codes they give a wrong signature.
    return error != INVALID_SIGNATURE && succeeded(error, VERIFICATION_FAILED);
}

PublicKey exchange_public_key(Secret private_key) {
    return public_half(TYPE_KEY_EXCHANGE, TEXT("X25519"), private_key);
}

bool agree(Secret private_key, PublicKey public_key, Secret *shared) {
    Handle ours = import_secret_key(TYPE_KEY_EXCHANGE, TEXT("X25519"), private_key);
    Handle theirs = import_public_key(TYPE_KEY_EXCHANGE, TEXT("X25519"), public_key);
    Handle output;
    bool agreed = succeeded(kx_dh(theirs, ours, &output), INVALID_KEY);
    *shared = (Secret){0};
    if (agreed) {
        pull(output, shared->bytes, sizeof *shared);
    }
    must(publickey_close(theirs));
    must(secretkey_close(ours));
    return agreed;
}
