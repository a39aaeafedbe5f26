// WASI and wasi-crypto for a native compartment. Its frames go both ways over descriptor 0.
#include <unistd.h>

#include "forward.h"
#include "frames.h"
#include "wasi_crypto.h"

int main(void) {
    start();
}

u32 fd_read(u32 descriptor, const Space *buffers, u32 count, u32 *length) {
    ensure(descriptor == 0 && count == 1);
    ssize_t result = read(STDIN_FILENO, buffers->data, buffers->length);
    *length = (u32)result;
    return result < 0;
}

u32 fd_write(u32 descriptor, const Bytes *buffers, u32 count, u32 *length) {
    ensure(descriptor == 1 && count == 1);
    ssize_t result = write(STDIN_FILENO, buffers->data, buffers->length);
    *length = (u32)result;
    return result < 0;
}

u32 random_get(u8 *buffer, u32 length) {
    return FORWARD(ASK, RANDOM_GET, OUT_BYTES(buffer, length));
}

u32 options_open(u32 type, Handle *options) {
    return FORWARD(ASK, OPTIONS_OPEN, NUMBER(type), RESULT(options));
}

u32 options_set(Handle options, const u8 *name, size_t name_length, const u8 *value,
                size_t length) {
    return FORWARD(POST, OPTIONS_SET, NUMBER(options), IN_BYTES(name, name_length),
                   IN_BYTES(value, length));
}

u32 options_close(Handle options) {
    return FORWARD(POST, OPTIONS_CLOSE, NUMBER(options));
}

u32 array_output_pull(Handle output, u8 *out, size_t out_length, u32 *written) {
    return FORWARD(ASK, ARRAY_OUTPUT_PULL, NUMBER(output), OUT_BYTES(out, out_length),
                   RESULT(written));
}

u32 symmetric_key_import(const u8 *name, size_t name_length, const u8 *raw, size_t length,
                         Handle *key) {
    return FORWARD(ASK, SYMMETRIC_KEY_IMPORT, IN_BYTES(name, name_length), IN_BYTES(raw, length),
                   RESULT(key));
}

u32 symmetric_key_close(Handle key) {
    return FORWARD(POST, SYMMETRIC_KEY_CLOSE, NUMBER(key));
}

u32 symmetric_state_open(const u8 *name, size_t name_length, const OptionalHandle *key,
                         const OptionalHandle *options, Handle *state) {
    return FORWARD(ASK, SYMMETRIC_STATE_OPEN, IN_BYTES(name, name_length), IN(key, sizeof *key),
                   IN(options, sizeof *options), RESULT(state));
}

u32 symmetric_state_absorb(Handle state, const u8 *data, size_t length) {
    return FORWARD(POST, SYMMETRIC_STATE_ABSORB, NUMBER(state), IN_BYTES(data, length));
}

u32 symmetric_state_squeeze(Handle state, u8 *out, size_t out_length) {
    return FORWARD(ASK, SYMMETRIC_STATE_SQUEEZE, NUMBER(state), OUT_BYTES(out, out_length));
}

u32 symmetric_state_squeeze_tag(Handle state, Handle *tag) {
    return FORWARD(ASK, SYMMETRIC_STATE_SQUEEZE_TAG, NUMBER(state), RESULT(tag));
}

u32 symmetric_state_encrypt(Handle state, u8 *out, size_t out_length, const u8 *data, size_t length,
                            u32 *written) {
    return FORWARD(ASK, SYMMETRIC_STATE_ENCRYPT, NUMBER(state), OUT_BYTES(out, out_length),
                   IN_BYTES(data, length), RESULT(written));
}

u32 symmetric_state_decrypt(Handle state, u8 *out, size_t out_length, const u8 *data, size_t length,
                            u32 *written) {
    return FORWARD(ASK, SYMMETRIC_STATE_DECRYPT, NUMBER(state), OUT_BYTES(out, out_length),
                   IN_BYTES(data, length), RESULT(written));
}

u32 symmetric_state_close(Handle state) {
    return FORWARD(POST, SYMMETRIC_STATE_CLOSE, NUMBER(state));
}

u32 symmetric_tag_pull(Handle tag, u8 *out, size_t out_length, u32 *written) {
    return FORWARD(ASK, SYMMETRIC_TAG_PULL, NUMBER(tag), OUT_BYTES(out, out_length),
                   RESULT(written));
}

u32 keypair_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                   u32 encoding, Handle *pair) {
    return FORWARD(ASK, KEYPAIR_IMPORT, NUMBER(type), IN_BYTES(name, name_length),
                   IN_BYTES(raw, length), NUMBER(encoding), RESULT(pair));
}

u32 publickey_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                     u32 encoding, Handle *public_key) {
    return FORWARD(ASK, PUBLICKEY_IMPORT, NUMBER(type), IN_BYTES(name, name_length),
                   IN_BYTES(raw, length), NUMBER(encoding), RESULT(public_key));
}

u32 publickey_from_secretkey(Handle secret_key, Handle *public_key) {
    return FORWARD(ASK, PUBLICKEY_FROM_SECRETKEY, NUMBER(secret_key), RESULT(public_key));
}

u32 publickey_export(Handle public_key, u32 encoding, Handle *output) {
    return FORWARD(ASK, PUBLICKEY_EXPORT, NUMBER(public_key), NUMBER(encoding), RESULT(output));
}

u32 publickey_close(Handle public_key) {
    return FORWARD(POST, PUBLICKEY_CLOSE, NUMBER(public_key));
}

u32 secretkey_import(u32 type, const u8 *name, size_t name_length, const u8 *raw, size_t length,
                     u32 encoding, Handle *secret_key) {
    return FORWARD(ASK, SECRETKEY_IMPORT, NUMBER(type), IN_BYTES(name, name_length),
                   IN_BYTES(raw, length), NUMBER(encoding), RESULT(secret_key));
}

u32 secretkey_close(Handle secret_key) {
    return FORWARD(POST, SECRETKEY_CLOSE, NUMBER(secret_key));
}

u32 signature_import(const u8 *name, size_t name_length, const u8 *raw, size_t length, u32 encoding,
                     Handle *signature) {
    return FORWARD(ASK, SIGNATURE_IMPORT, IN_BYTES(name, name_length), IN_BYTES(raw, length),
                   NUMBER(encoding), RESULT(signature));
}

u32 signature_export(Handle signature, u32 encoding, Handle *output) {
    return FORWARD(ASK, SIGNATURE_EXPORT, NUMBER(signature), NUMBER(encoding), RESULT(output));
}

u32 signature_close(Handle signature) {
    return FORWARD(POST, SIGNATURE_CLOSE, NUMBER(signature));
}

u32 signature_state_open(Handle pair, Handle *state) {
    return FORWARD(ASK, SIGNATURE_STATE_OPEN, NUMBER(pair), RESULT(state));
}

u32 signature_state_update(Handle state, const u8 *data, size_t length) {
    return FORWARD(POST, SIGNATURE_STATE_UPDATE, NUMBER(state), IN_BYTES(data, length));
}

u32 signature_state_sign(Handle state, Handle *signature) {
    return FORWARD(ASK, SIGNATURE_STATE_SIGN, NUMBER(state), RESULT(signature));
}

u32 signature_state_close(Handle state) {
    return FORWARD(POST, SIGNATURE_STATE_CLOSE, NUMBER(state));
}

u32 signature_verification_state_open(Handle public_key, Handle *state) {
    return FORWARD(ASK, SIGNATURE_VERIFICATION_STATE_OPEN, NUMBER(public_key), RESULT(state));
}

u32 signature_verification_state_update(Handle state, const u8 *data, size_t length) {
    return FORWARD(POST, SIGNATURE_VERIFICATION_STATE_UPDATE, NUMBER(state),
                   IN_BYTES(data, length));
}

u32 signature_verification_state_verify(Handle state, Handle signature) {
    return FORWARD(ASK, SIGNATURE_VERIFICATION_STATE_VERIFY, NUMBER(state), NUMBER(signature));
}

u32 signature_verification_state_close(Handle state) {
    return FORWARD(POST, SIGNATURE_VERIFICATION_STATE_CLOSE, NUMBER(state));
}

u32 kx_dh(Handle public_key, Handle secret_key, Handle *output) {
    return FORWARD(ASK, KX_DH, NUMBER(public_key), NUMBER(secret_key), RESULT(output));
}
