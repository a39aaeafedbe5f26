#include "management.h"

#include "rules.h"
#include "tables.h"

enum {
    MAX_PRINCIPALS = 4096,
    MAX_PRINCIPALS_SIZE = 2 * MIB,
    MAX_GRANTS = 64,
    MAX_PREFIX = 1 * KIB,
};

static bool may_see(const Principal *caller, bool is_caller_admin, const Entry *entry) {
    REQUIRE(R11, is_caller_admin || bytes_equal(entry_name(entry), caller->name), false);
    return true;
}

Outcome list_principals(Attempt *attempt, const Principal *caller) {
    static Buffer listing;
    bool sees_all = is_admin(caller);
    u32 count = 0;
    buffer_set(&listing, PARTS(U32(count)));
    const Entry *entry =
        sees_all ? map_first(TABLE_PRINCIPALS) : map_get(TABLE_PRINCIPALS, caller->name);
    for (; entry && may_see(caller, sees_all, entry); entry = map_neighbour(entry, AFTER)) {
        write_raw(&listing, entry_value(entry));
        count++;
    }
    buffer_patch_u32(&listing, 0, count);
    attempt_charge(attempt, FUEL_PER_BYTE * (u64)listing.length);
    return done(buffer_bytes(&listing));
}

static bool is_application(Principal principal) {
    return bytes_start_with(principal.name, APPLICATION_PREFIX);
}

static Outcome set_key(Principal principal, OptionalKey key) {
    REQUIRE(R11, !is_application(principal), invalid(RESERVED));
    if (key.present) {
        Principal holder;
        bool is_held = find_key_holder(key.value, &holder);
        REQUIRE(R3, is_acceptable_key(key.value), invalid(BAD_KEY));
        REQUIRE(R11, !is_held || bytes_equal(holder.name, principal.name), invalid(KEY_TAKEN));
    }
    rekey(principal, key);
    return done(NO_BYTES);
}

static Outcome add_principal(Bytes name, OptionalKey key) {
    REQUIRE(R11, is_principal_name(name), invalid(BAD_NAME));
    REQUIRE(R11, !map_get(TABLE_PRINCIPALS, name), invalid(NAME_TAKEN));
    // The newcomer could ask for the outcomes remembered for the last holder of the name.
    REQUIRE(R11, !map_get(TABLE_OUTCOME_SIZES, name), invalid(NAME_TAKEN));
    REQUIRE(R4, map_count(TABLE_PRINCIPALS) < MAX_PRINCIPALS, invalid(TOO_MANY_PRINCIPALS));
    return set_key(principal_named(name), key);
}

static Outcome remove_principal(Principal principal) {
    REQUIRE(R11, !is_application(principal), invalid(RESERVED));
    if (principal.key.present) {
        map_delete(TABLE_KEYS, VIEW(principal.key.value));
    }
    map_delete(TABLE_PRINCIPALS, principal.name);
    return done(NO_BYTES);
}

// Gives the encodings of the grants before and after this one.
static bool split_at(Principal principal, Grant wanted, Bytes *before, Bytes *after) {
    Reader start = reader_of(principal.grants), grants = start;
    *before = *after = NO_BYTES;
    for (Grant grant; next_grant(&grants, &grant);) {
        if (bytes_equal(grant.encoded, wanted.encoded)) {
            *after = grants.rest;
            return true;
        }
        *before = read_since(&grants, start);
    }
    return false;
}

static Outcome set_grants(Principal principal, u32 count, Parts grants) {
    static Buffer joined;
    principal.grant_count = count;
    principal.grants = buffer_set(&joined, grants);
    put_principal(&principal);
    return done(NO_BYTES);
}

static Outcome add_grant(Principal principal, Grant grant) {
    bool is_delegate = grant.kind == GRANT_DELEGATE;
    // Whoever may deploy an application would get these too.
    REQUIRE(R11, !is_application(principal) || grant.kind != GRANT_ADMIN, invalid(RESERVED));
    REQUIRE(R11, !is_application(principal) || !is_delegate, invalid(RESERVED));
    if (grant.name.present) {
        Bytes name = grant.name.bytes;
        bool is_name = is_delegate ? is_principal_name(name) : is_application_name(name);
        REQUIRE(R4, is_name, invalid(BAD_NAME));
    }
    REQUIRE(R4, grant.prefix.length <= MAX_PREFIX, outcome_of(TOO_LARGE));
    Bytes before, after;
    if (split_at(principal, grant, &before, &after)) {
        return done(NO_BYTES);
    }
    REQUIRE(R4, principal.grant_count < MAX_GRANTS, invalid(TOO_MANY_GRANTS));
    REQUIRE(R4, map_size(TABLE_PRINCIPALS) < MAX_PRINCIPALS_SIZE, invalid(TOO_MANY_GRANTS));
    return set_grants(principal, principal.grant_count + 1, PARTS(principal.grants, grant.encoded));
}

static Outcome revoke_grant(Principal principal, Grant grant) {
    Bytes before, after;
    REQUIRE(R11, split_at(principal, grant, &before, &after), invalid(NO_SUCH_GRANT));
    return set_grants(principal, principal.grant_count - 1, PARTS(before, after));
}

Outcome manage_principal(const Principal *caller, const Action *action) {
    REQUIRE(R11, is_admin(caller), outcome_of(DENIED));
    if (action->kind == ACTION_ADD_PRINCIPAL) {
        return add_principal(action->name, action->key);
    }
    Principal principal;
    // Only the owners change root, so no admin can lock them out.
    REQUIRE(R11, !bytes_equal(action->name, ROOT), invalid(RESERVED));
    REQUIRE(R11, find_principal(action->name, &principal), invalid(NO_SUCH_PRINCIPAL));
    switch (action->kind) {
    case ACTION_SET_KEY:
        return set_key(principal, action->key);
    case ACTION_REMOVE_PRINCIPAL:
        return remove_principal(principal);
    case ACTION_GRANT:
        return add_grant(principal, action->grant);
    default:
        ensure(action->kind == ACTION_REVOKE);
        return revoke_grant(principal, action->grant);
    }
}
