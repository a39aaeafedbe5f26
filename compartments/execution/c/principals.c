#include "principals.h"

#include "grants.h"
#include "rules.h"
#include "tables.h"

Principal principal_named(Bytes name) {
    return (Principal){.name = name, .grants = NO_BYTES};
}

bool find_principal(Bytes name, Principal *principal) {
    const Entry *entry = map_get(TABLE_PRINCIPALS, name);
    if (!entry) {
        *principal = NOBODY;
        return false;
    }
    Reader reader = read_entry(entry);
    principal->name = read_bytes(&reader);
    principal->key = read_optional_digest(&reader);
    principal->grant_count = read_u32(&reader);
    principal->grants = reader.rest;
    ensure(!reader.failed);
    return true;
}

bool find_key_holder(PublicKey key, Principal *principal) {
    const Entry *entry = map_get(TABLE_KEYS, VIEW(key));
    if (!entry) {
        *principal = NOBODY;
        return false;
    }
    Reader reader = read_entry(entry);
    Bytes name = read_bytes(&reader);
    ensure(is_decoded(&reader));
    return find_principal(name, principal);
}

void put_principal(const Principal *principal) {
    Bytes name = principal->name;
    Bytes key = principal->key.present ? VIEW(principal->key.value) : NO_BYTES;
    map_put(TABLE_PRINCIPALS, name,
            PARTS(U32((u32)name.length), name, U8(principal->key.present), key,
                  U32(principal->grant_count), principal->grants));
}

void rekey(Principal principal, OptionalKey key) {
    if (principal.key.present) {
        map_delete(TABLE_KEYS, VIEW(principal.key.value));
    }
    if (key.present) {
        Bytes name = principal.name;
        map_put(TABLE_KEYS, VIEW(key.value), PARTS(U32((u32)name.length), name));
    }
    principal.key = key;
    put_principal(&principal);
}

void set_root_key(PublicKey key) {
    Principal holder, root;
    if (find_key_holder(key, &holder)) {
        rekey(holder, (OptionalKey){0});
    }
    find_principal(ROOT, &root);
    root.name = ROOT;
    root.grant_count = 1;
    root.grants = U8(GRANT_ADMIN);
    rekey(root, (OptionalKey){true, key});
}

static bool is_among(u8 character, Bytes set) {
    for (size_t index = 0; index < set.length; index++) {
        if (set.data[index] == character) {
            return true;
        }
    }
    return false;
}

// No name has a slash, so none can pose as an application's principal.
static bool is_name(Bytes name, bool allows_capitals, Bytes punctuation) {
    REQUIRE(R11, name.length >= 1, false);
    REQUIRE(R4, name.length <= MAX_NAME, false);
    for (size_t index = 0; index < name.length; index++) {
        u8 character = name.data[index];
        bool is_alphanumeric = (character >= '0' && character <= '9') ||
                               (character >= 'a' && character <= 'z') ||
                               (character >= 'A' && character <= 'Z' && allows_capitals);
        REQUIRE(R11, is_alphanumeric || (index > 0 && is_among(character, punctuation)), false);
    }
    return true;
}

bool is_principal_name(Bytes name) {
    return is_name(name, true, TEXT("-_.@:"));
}

bool is_application_name(Bytes name) {
    return is_name(name, false, TEXT("-_."));
}

Bytes principal_name_of(Bytes application) {
    static Buffer name;
    return buffer_set(&name, PARTS(APPLICATION_PREFIX, application));
}
