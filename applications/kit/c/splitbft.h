// A kit for writing applications in C. SplitBFT's docs/kits.md is the guide.
//
// All that the kit returns lives until the entry point does, and is never freed by hand.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// `data` is NULL where there is nothing, which is not the same as empty.
typedef struct {
    const uint8_t *data;
    size_t length;
} Bytes;

#define TEXT(literal) ((Bytes){(const uint8_t *)"" literal, sizeof(literal) - 1})
#define NOTHING ((Bytes){NULL, 0})

// A refusal undoes the operation's writes.
typedef struct {
    bool refused;
    Bytes output;
} Response;

#define DONE(output) ((Response){false, (output)})
#define REFUSE(literal) ((Response){true, TEXT(literal)})

// The application defines these two. A query cannot write.
Response app_execute(Bytes method, Bytes argument);
Response app_query(Bytes method, Bytes argument);
// It may define these: for when sb_wake_at() asked, and for each deploy.
void app_tick(void);
Response app_migrate(Bytes argument);

// Traps unless `condition` holds. `app test` then shows the file and line.
#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : sb_trap(JOIN(TEXT(__FILE__ ":"), sb_number(__LINE__), TEXT(": " #condition))))
_Noreturn void sb_trap(Bytes message);

// Memory and text

void *sb_allocate(size_t size);
bool sb_equal(Bytes left, Bytes right);
#define IS(bytes, literal) sb_equal((bytes), TEXT(literal))
Bytes sb_join(const Bytes *parts, size_t count);
#define JOIN(...) sb_join((Bytes[]){__VA_ARGS__}, sizeof((Bytes[]){__VA_ARGS__}) / sizeof(Bytes))
Bytes sb_number(uint64_t number);
// False unless all of `text` is a decimal number that fits.
bool sb_parse(Bytes text, uint64_t *number);
// False unless `text` has exactly `count` words.
bool sb_words(Bytes text, Bytes *words, size_t count);

// The application's own ordered map

typedef struct {
    Bytes key, value;
} Entry;

typedef struct {
    Entry *items;
    size_t count;
} Entries;

Bytes sb_get(Bytes key);
void sb_put(Bytes key, Bytes value);
void sb_delete(Bytes key);
// Up to `limit` entries from `start` to before `end`, which may be NOTHING. It may stop early, so
// only an empty result means the end.
Entries sb_scan(Bytes start, Bytes end, bool descending, uint32_t limit);
// Every entry whose key starts with `prefix`.
Entries sb_scan_prefix(Bytes prefix);

// The cluster

typedef struct {
    // Whose grants apply, and who began the operation. They differ when an application calls.
    Bytes name, origin;
} Caller;

typedef enum { ACCESS_READ, ACCESS_WRITE } Access;

typedef struct {
    uint64_t held, quota;
} Usage;

Caller sb_caller(void);
// Whether one of the caller's grants covers the keys from `start` to before `end`, or NOTHING.
bool sb_covers(Access access, Bytes start, Bytes end);
bool sb_covers_key(Access access, Bytes key);
// Milliseconds of the cluster's clock.
uint64_t sb_time(void);
void sb_wake_at(uint64_t time);
// 32 bytes that only the cluster's secret predicts.
Bytes sb_random(void);
Response sb_call(Bytes application, Bytes method, Bytes argument);
Response sb_query(Bytes application, Bytes method, Bytes argument);
// Adds bytes to the ledger, which anyone can read.
void sb_publish(Bytes bytes);
Usage sb_usage(void);
// Lets an operation that frees space pass the quota.
void sb_reclaim(void);

// Records: structs of Bytes and uint64_t, whose fields are confidential unless declared PUBLIC.
// They are stored by name, and one that an older record lacks loads as empty or zero.
//
//     typedef struct { Bytes id; uint64_t amount; } Invoice;
//     RECORD(INVOICE, Invoice, PUBLIC(Invoice, id), CONFIDENTIAL(Invoice, amount));

typedef struct {
    Bytes name;
    size_t offset;
    bool is_number, is_public;
} Field;

typedef struct {
    Bytes name;
    size_t size;
    const Field *fields;
    size_t count;
} Kind;

#define SB_NAME(name) {(const uint8_t *)#name, sizeof(#name) - 1}
#define SB_FIELD(type, field, is_public)    \
    {SB_NAME(field), offsetof(type, field), \
     _Generic(((type *)0)->field, uint64_t: true, Bytes: false), is_public}
#define PUBLIC(type, field) SB_FIELD(type, field, true)
#define CONFIDENTIAL(type, field) SB_FIELD(type, field, false)
#define RECORD(kind, type, ...)                                           \
    static const Field kind##_FIELDS[] = {__VA_ARGS__};                   \
    static const Kind kind = {SB_NAME(type), sizeof(type), kind##_FIELDS, \
                              sizeof(kind##_FIELDS) / sizeof(Field)}

bool sb_load(const Kind *kind, Bytes key, void *record);
// Stores it, and publishes its public fields if it has any. The key is not published.
void sb_save(const Kind *kind, Bytes key, const void *record);
// Deletes it, and publishes that with its public fields.
void sb_remove(const Kind *kind, Bytes key);
// The records whose keys start with `prefix`. Each value is for sb_decode().
Entries sb_list(const Kind *kind, Bytes prefix);
void sb_decode(const Kind *kind, Bytes value, void *record);
// With the confidential fields too.
Bytes sb_json(const Kind *kind, const void *record);

// Results that the caller may open to third parties. Their keys start with the byte 0xff.

// Returns its id, for the caller.
Bytes sb_keep_result(Bytes result);
// Runs `result.open ID`, which is a query, or the owner's `result.grant ID NAME`,
// `result.revoke ID NAME` or `result.forget ID`. False for any other method.
bool sb_serve_results(Bytes method, Bytes argument, Response *response);

// A site. The gateway runs a GET as a query, and any other request as an execute.

typedef struct {
    Bytes method;
    // Decoded, and without its query.
    Bytes path;
    // Those of the query, and then those of a form.
    Entries fields;
    Bytes content_type, body;
} Request;

// False for any other method than the gateway's.
bool sb_request(Bytes method, Bytes argument, Request *request);
// The first of that name, or empty.
Bytes sb_field(const Request *request, Bytes name);
Response sb_page(uint16_t status, Bytes content_type, Bytes body);
// Pass all that users wrote through sb_escape().
Response sb_html(uint16_t status, Bytes html);
Response sb_redirect(Bytes location);
// Makes text safe between tags, and in a quoted attribute.
Bytes sb_escape(Bytes text);
