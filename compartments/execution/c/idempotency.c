#include "idempotency.h"

#include "rules.h"
#include "tables.h"

enum {
    MAX_KEY = 128,
    MAX_REMEMBERED = 64 * MIB,
    LIFETIME = 300000,
    FORGET_JOURNAL = 256 * KIB,
};

// Good until the next call.
static Bytes id_of(Bytes caller, Bytes key) {
    static Buffer id;
    return buffer_set(&id, PARTS(U32((u32)caller.length), caller, U32((u32)key.length), key));
}

static u64 size_held_by(Bytes caller) {
    u64 size;
    LOAD(TABLE_OUTCOME_SIZES, caller, size);
    return size;
}

static void set_size_held_by(Bytes caller, u64 size) {
    if (size > 0) {
        map_put(TABLE_OUTCOME_SIZES, caller, PARTS(U64(size)));
    } else {
        map_delete(TABLE_OUTCOME_SIZES, caller);
    }
}

static Outcome remembered(const Entry *entry, const Action *action) {
    Reader reader = read_entry(entry);
    Digest first_action, this_action = HASH(action->encoded);
    READ(&reader, first_action);
    Outcome outcome = read_outcome(&reader);
    ensure(is_decoded(&reader));
    REQUIRE(R14, SAME(first_action, this_action), invalid(IDEMPOTENCY_KEY_REUSED));
    return outcome;
}

bool recall_outcome(Bytes caller, Bytes key, const Action *action, Outcome *outcome) {
    *outcome = outcome_of(TOO_LARGE);
    REQUIRE(R4, key.length <= MAX_KEY, true);

    const Entry *entry = map_get(TABLE_OUTCOMES, id_of(caller, key));
    *outcome = entry ? remembered(entry, action) : invalid(TOO_MANY_IDEMPOTENCY_KEYS);
    REQUIRE(R14, !entry, true);

    // The caller's own count twice, so it can take only half of what the others leave.
    u64 size = map_size(TABLE_OUTCOMES) + map_size(TABLE_EXPIRIES) + size_held_by(caller);
    REQUIRE(R4, size < MAX_REMEMBERED, true);
    return false;
}

void remember_outcome(Bytes caller, Bytes key, const Action *action, Outcome outcome, u64 now) {
    static Buffer value, expiry;
    Bytes id = id_of(caller, key);
    Digest digest = HASH(action->encoded);
    buffer_set(&value, PARTS(VIEW(digest)));
    write_outcome(&value, outcome);
    buffer_set(&expiry, PARTS(BIG_ENDIAN_U64(saturating_add(now, LIFETIME)), id));
    u64 size = entry_size(map_put(TABLE_OUTCOMES, id, PARTS(buffer_bytes(&value))));
    size += entry_size(map_put(TABLE_EXPIRIES, buffer_bytes(&expiry), PARTS(NO_BYTES)));
    set_size_held_by(caller, size_held_by(caller) + size);
}

OptionalU64 first_expiry(void) {
    const Entry *expiry = map_first(TABLE_EXPIRIES);
    Reader name = reader_of(expiry ? entry_name(expiry) : NO_BYTES);
    return (OptionalU64){expiry != NULL, __builtin_bswap64(read_u64(&name))};
}

static bool forget_one(u64 now) {
    const Entry *expiry = map_first(TABLE_EXPIRIES);
    if (!expiry) {
        return false;
    }
    REQUIRE(R4, map_journal()->length < FORGET_JOURNAL, false);
    REQUIRE(R14, first_expiry().value <= now, false);
    Reader id = reader_of(bytes_after(entry_name(expiry), sizeof(u64)));
    const Entry *outcome = map_get(TABLE_OUTCOMES, id.rest);
    ensure(outcome);
    map_delete_entry(outcome);
    map_delete_entry(expiry);
    Bytes caller = read_bytes(&id);
    set_size_held_by(caller, size_held_by(caller) - entry_size(outcome) - entry_size(expiry));
    return true;
}

void forget_outcomes(u64 now) {
    while (forget_one(now)) {
    }
}
