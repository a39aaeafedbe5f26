// The module's one export and two imports.

#include "encoding.h"

#define IMPORT(name) __attribute__((import_module("splitbft_app_1"), import_name(name)))

typedef enum { EXECUTE, QUERY, TICK, MIGRATE } EntryPoint;

typedef enum {
    REPLY,
    GET,
    PUT,
    DELETE,
    SCAN,
    TIME,
    WAKE_AT,
    RECLAIM,
    CALLER,
    COVERS,
    RANDOM,
    CALL_EXECUTE,
    CALL_QUERY,
    PUBLISH,
    USAGE,
} Service;

IMPORT("call")
int32_t sb_import_call(Service service, const uint8_t *a, size_t a_length, const uint8_t *b,
                       size_t b_length);
IMPORT("take")
void sb_import_take(uint8_t *destination);

static Bytes take(size_t length) {
    uint8_t *bytes = sb_allocate(length);
    if (length > 0) {
        sb_import_take(bytes);
    }
    return (Bytes){bytes, length};
}

static Bytes ask(Service service, Bytes a, Bytes b) {
    int32_t length = sb_import_call(service, a.data, a.length, b.data, b.length);
    return length < 0 ? NOTHING : take((size_t)length);
}

__attribute__((weak)) void app_tick(void) {}

__attribute__((weak)) Response app_migrate(Bytes argument) {
    return argument.length ? REFUSE("this application's migrate takes no argument") : DONE(NOTHING);
}

__attribute__((export_name("splitbft_app_1"))) uint32_t sb_enter(EntryPoint entry, size_t length) {
    sb_reset();
    Bytes input = take(length), argument = input, method = {input.data, 0};
    while (method.length < length && input.data[method.length] != 0) {
        method.length++;
    }
    sb_take(&argument, method.length + (method.length < length));
    if (entry == TICK) {
        app_tick();
        return 0;
    }
    Response response = entry == EXECUTE ? app_execute(method, argument)
                        : entry == QUERY ? app_query(method, argument)
                                         : app_migrate(input);
    ask(REPLY, response.output, NOTHING);
    return response.refused;
}

// A cluster drops the output of an operation that traps, and `app test` shows it.
_Noreturn void sb_trap(Bytes message) {
    ask(REPLY, message, NOTHING);
    __builtin_trap();
}

Bytes sb_get(Bytes key) {
    return ask(GET, key, NOTHING);
}

void sb_put(Bytes key, Bytes value) {
    ask(PUT, key, value);
}

void sb_delete(Bytes key) {
    ask(DELETE, key, NOTHING);
}

static Bytes encode_range(Bytes start, Bytes end) {
    Bytes option = end.data ? JOIN(TEXT("\1"), sb_encode_bytes(end)) : TEXT("\0");
    return JOIN(sb_encode_bytes(start), option);
}

Entries sb_scan(Bytes start, Bytes end, bool descending, uint32_t limit) {
    Bytes scan = JOIN(encode_range(start, end), sb_encode_integer(descending, 1),
                      sb_encode_integer(limit, 4), sb_encode_integer(UINT32_MAX, 4));
    Bytes found = ask(SCAN, scan, NOTHING);
    return sb_take_entries(&found);
}

Entries sb_scan_prefix(Bytes prefix) {
    size_t kept = prefix.length;
    while (kept > 0 && prefix.data[kept - 1] == 0xff) {
        kept--;
    }
    Bytes end = NOTHING;
    if (kept > 0) {
        Bytes stem = {prefix.data, kept - 1};
        end = JOIN(stem, sb_encode_integer(prefix.data[kept - 1] + 1u, 1));
    }
    Entries all = {NULL, 0};
    for (Entries page; (page = sb_scan(prefix, end, false, UINT32_MAX)).count > 0;) {
        Entry *items = sb_allocate((all.count + page.count) * sizeof(Entry));
        __builtin_memcpy(items, all.items, all.count * sizeof(Entry));
        __builtin_memcpy(items + all.count, page.items, page.count * sizeof(Entry));
        all = (Entries){items, all.count + page.count};
        prefix = JOIN(items[all.count - 1].key, TEXT("\0"));
    }
    return all;
}

Caller sb_caller(void) {
    Bytes names = ask(CALLER, NOTHING, NOTHING), name = sb_take_bytes(&names);
    return (Caller){name, sb_take_bytes(&names)};
}

bool sb_covers(Access access, Bytes start, Bytes end) {
    return ask(COVERS, JOIN(sb_encode_integer(access, 1), encode_range(start, end)), NOTHING).data;
}

bool sb_covers_key(Access access, Bytes key) {
    return sb_covers(access, key, JOIN(key, TEXT("\0")));
}

uint64_t sb_time(void) {
    Bytes time = ask(TIME, NOTHING, NOTHING);
    return sb_take_integer(&time, 8);
}

void sb_wake_at(uint64_t time) {
    ask(WAKE_AT, sb_encode_integer(time, 8), NOTHING);
}

Bytes sb_random(void) {
    return ask(RANDOM, NOTHING, NOTHING);
}

static Response ask_application(Service service, Bytes application, Bytes method, Bytes argument) {
    Bytes input = argument.length ? JOIN(method, TEXT("\0"), argument) : method;
    Bytes result = ask(service, application, input);
    bool refused = sb_take_integer(&result, 1);
    return (Response){refused, result};
}

Response sb_call(Bytes application, Bytes method, Bytes argument) {
    return ask_application(CALL_EXECUTE, application, method, argument);
}

Response sb_query(Bytes application, Bytes method, Bytes argument) {
    return ask_application(CALL_QUERY, application, method, argument);
}

void sb_publish(Bytes bytes) {
    ask(PUBLISH, bytes, NOTHING);
}

Usage sb_usage(void) {
    Bytes usage = ask(USAGE, NOTHING, NOTHING);
    uint64_t held = sb_take_integer(&usage, 8);
    return (Usage){held, sb_take_integer(&usage, 8)};
}

void sb_reclaim(void) {
    ask(RECLAIM, NOTHING, NOTHING);
}
