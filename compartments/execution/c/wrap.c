// HPKE (RFC 9180) in base mode, for one message. No output is longer than one HMAC.
#include "wrap.h"

#include "key.h"
#include "rules.h"

// DHKEM(X25519, HKDF-SHA256); then that with HKDF-SHA256 and AES-256-GCM.
#define KEM_SUITE TEXT("HPKE-v1KEM\x00\x20")
#define HPKE_SUITE TEXT("HPKE-v1HPKE\x00\x20\x00\x01\x00\x02")

enum { MODE_BASE };

// HMAC pads its key with zeros, so this is the empty salt.
static const Secret NO_SALT;

static Secret expand(Secret key, Bytes suite, Bytes label, Bytes context, u8 length) {
    return HMAC(key, U8(0), U8(length), suite, label, context, U8(1));
}

static Cipher key_schedule(Secret agreed, PublicKey encapsulated, PublicKey recipient,
                           Digest roster) {
    PublicKey parties[] = {encapsulated, recipient};
    Secret extracted = HMAC(NO_SALT, KEM_SUITE, TEXT("eae_prk"), VIEW(agreed));
    Secret shared =
        expand(extracted, KEM_SUITE, TEXT("shared_secret"), VIEW(parties), sizeof(Secret));

    struct {
        u8 mode;
        Digest preshared_key_id, info;
    } context = {
        MODE_BASE,
        HMAC(NO_SALT, HPKE_SUITE, TEXT("psk_id_hash")),
        HMAC(NO_SALT, HPKE_SUITE, TEXT("info_hash"), TEXT("splitbft wrap"), VIEW(roster)),
    };
    Secret secret = HMAC(shared, HPKE_SUITE, TEXT("secret"));
    Cipher cipher;
    cipher.key = expand(secret, HPKE_SUITE, TEXT("key"), VIEW(context), sizeof cipher.key);
    Secret nonce =
        expand(secret, HPKE_SUITE, TEXT("base_nonce"), VIEW(context), sizeof cipher.nonce);
    bytes_copy(cipher.nonce, bytes_before(VIEW(nonce), sizeof cipher.nonce));
    return cipher;
}

Wrap wrap_secret(Digest roster, PublicKey recipient) {
    Secret ephemeral = HMAC(keys->wrap, VIEW(roster), VIEW(recipient));
    Secret agreed;
    Wrap wrap = {0};
    // Anyone could open a wrap to a key of small order.
    REQUIRE(R18, agree(ephemeral, recipient, &agreed), wrap);
    wrap.encapsulated = exchange_public_key(ephemeral);
    Cipher cipher = key_schedule(agreed, wrap.encapsulated, recipient, roster);
    seal(cipher, VIEW(keys->secret), wrap.ciphertext);
    return wrap;
}

bool open_wrap(const Wrap *wrap, Digest roster, Secret *secret) {
    static Buffer plaintext;
    Secret agreed;
    *secret = (Secret){0};
    REQUIRE(R18, agree(keys->exchange, wrap->encapsulated, &agreed), false);
    Cipher cipher = key_schedule(agreed, wrap->encapsulated, keys->exchange_public, roster);
    if (!unseal(cipher, VIEW(wrap->ciphertext), &plaintext)) {
        return false;
    }
    bytes_copy(secret->bytes, buffer_bytes(&plaintext));
    return true;
}
