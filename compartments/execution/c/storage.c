#include "storage.h"

#include "grants.h"
#include "rules.h"
#include "tables.h"

enum {
    MAX_KEY = 16 * KIB,
    MAX_VALUE = 2 * MIB,
    MAX_WRITTEN = 8 * MIB,
    WRITE_OVERHEAD = 9,
    FULL_SCAN = 256 * KIB,
    FUEL_PER_SCANNED = 1024,
};

typedef struct {
    Range range;
    bool descending;
    u32 max_entries, max_value;
} Scan;

// The number comes first, so no key can name another application's data. Good until the next call.
static Bytes name_of(u32 owner, Bytes key) {
    static Buffer name;
    name.length = 0;
    write_raw(&name, BIG_ENDIAN_U32(owner));
    write_raw(&name, key);
    return buffer_bytes(&name);
}

bool count_written(Attempt *attempt, u64 length) {
    attempt->written += length;
    return attempt->written <= MAX_WRITTEN;
}

Served storage_get(u32 owner, Bytes key) {
    REQUIRE(R4, key.length <= MAX_KEY, stop(outcome_of(TOO_LARGE)));
    const Entry *entry = map_get(TABLE_DATA, name_of(owner, key));
    return entry ? give(entry_value(entry)) : NOTHING;
}

Served storage_put(Attempt *attempt, u32 owner, Bytes key, Bytes value) {
    u64 written = WRITE_OVERHEAD + key.length + value.length;
    REQUIRE(R4, key.length <= MAX_KEY, stop(outcome_of(TOO_LARGE)));
    REQUIRE(R4, value.length <= MAX_VALUE, stop(outcome_of(TOO_LARGE)));
    REQUIRE(R4, count_written(attempt, written), stop(outcome_of(TOO_LARGE)));
    map_put(TABLE_DATA, name_of(owner, key), PARTS(value));
    return NOTHING;
}

Served storage_delete(Attempt *attempt, u32 owner, Bytes key) {
    REQUIRE(R4, key.length <= MAX_KEY, stop(outcome_of(TOO_LARGE)));
    REQUIRE(R4, count_written(attempt, WRITE_OVERHEAD + key.length), stop(outcome_of(TOO_LARGE)));
    map_delete(TABLE_DATA, name_of(owner, key));
    return NOTHING;
}

static const Entry *first_scanned(u32 owner, const Scan *scan) {
    if (!scan->descending) {
        return map_nearest(TABLE_DATA, name_of(owner, scan->range.start), AFTER);
    }
    if (scan->range.end.present) {
        return map_nearest(TABLE_DATA, name_of(owner, scan->range.end.bytes), BEFORE);
    }
    ensure(owner < UINT32_MAX);
    return map_nearest(TABLE_DATA, name_of(owner + 1, NO_BYTES), BEFORE);
}

static bool is_scanned(u32 owner, Range range, const Entry *entry) {
    REQUIRE(R11, bytes_start_with(entry_name(entry), BIG_ENDIAN_U32(owner)), false);
    Bytes key = bytes_after(entry_name(entry), sizeof owner);
    return bytes_compare(key, range.start) >= 0 &&
           (!range.end.present || bytes_compare(key, range.end.bytes) < 0);
}

static bool has_room(const Buffer *result) {
    REQUIRE(R4, result->length <= FULL_SCAN, false);
    return true;
}

Served storage_scan(Attempt *attempt, u32 owner, Bytes request, Buffer *result) {
    Reader reader = reader_of(request);
    Scan scan = {.range = read_range(&reader)};
    scan.descending = read_bool(&reader);
    READ(&reader, scan.max_entries);
    READ(&reader, scan.max_value);
    REQUIRE(R4, is_decoded(&reader), stop(failed(MISUSE)));

    u32 count = 0;
    buffer_set(result, PARTS(U32(count)));
    const Entry *entry = first_scanned(owner, &scan);
    while (entry && count < scan.max_entries && has_room(result) &&
           is_scanned(owner, scan.range, entry)) {
        write_bytes(result, bytes_after(entry_name(entry), sizeof owner));
        write_bytes(result, bytes_before(entry_value(entry), scan.max_value));
        if (++count < scan.max_entries) {
            entry = map_neighbour(entry, scan.descending ? BEFORE : AFTER);
        }
    }
    buffer_patch_u32(result, 0, count);
    attempt_charge(attempt, (u64)FUEL_PER_SCANNED * count);
    return give(buffer_bytes(result));
}
