#include "encoding.h"

enum { VERSION = 1 };

static Bytes place(const Kind *kind, Bytes key) {
    return JOIN(kind->name, TEXT("/"), key);
}

static uint64_t *number_of(const Field *field, const void *record) {
    return (uint64_t *)((uintptr_t)record + field->offset);
}

static Bytes *text_of(const Field *field, const void *record) {
    return (Bytes *)((uintptr_t)record + field->offset);
}

static Bytes escape(uint8_t byte) {
    Bytes own = {&byte, 1};
    if (byte == '"' || byte == '\\') {
        return JOIN(TEXT("\\"), own);
    }
    return byte < ' ' ? JOIN(TEXT("\\u00"), sb_hex(own)) : NOTHING;
}

static Bytes json(const Kind *kind, const void *record, bool only_public) {
    Bytes members = TEXT("");
    for (const Field *field = kind->fields; field < kind->fields + kind->count; field++) {
        if (only_public && !field->is_public) {
            continue;
        }
        Bytes value =
            field->is_number
                ? sb_number(*number_of(field, record))
                : JOIN(TEXT("\""), sb_replace(*text_of(field, record), escape), TEXT("\""));
        Bytes opening = members.length ? TEXT(",\"") : TEXT("\"");
        members = JOIN(members, opening, field->name, TEXT("\":"), value);
    }
    return JOIN(TEXT("{"), members, TEXT("}"));
}

Bytes sb_json(const Kind *kind, const void *record) {
    return json(kind, record, false);
}

static void announce(Bytes event, const Kind *kind, const void *record) {
    Bytes fields = json(kind, record, true);
    if (!IS(fields, "{}")) {
        Bytes what = JOIN(TEXT("{\""), event, TEXT("\":\""), kind->name);
        sb_publish(JOIN(what, TEXT("\",\"fields\":"), fields, TEXT("}")));
    }
}

// Whether all of `value` was one value of the field's type.
static bool decode_field(const Field *field, Bytes value, void *record) {
    if (field->is_number) {
        *number_of(field, record) = sb_take_integer(&value, 8);
    } else {
        *text_of(field, record) = sb_take_bytes(&value);
    }
    return value.data && value.length == 0;
}

void sb_decode(const Kind *kind, Bytes value, void *record) {
    bool is_known = sb_take_integer(&value, 1) == VERSION;
    Entries stored = sb_take_entries(&value);
    size_t fitting = 0;
    for (const Field *field = kind->fields; field < kind->fields + kind->count; field++) {
        decode_field(field, TEXT("\0\0\0\0\0\0\0\0"), record);
        for (const Entry *entry = stored.items; entry < stored.items + stored.count; entry++) {
            fitting +=
                sb_equal(entry->key, field->name) && decode_field(field, entry->value, record);
        }
    }
    if (!is_known || !value.data || fitting != stored.count) {
        sb_trap(TEXT("a stored record does not fit its declaration"));
    }
}

bool sb_load(const Kind *kind, Bytes key, void *record) {
    Bytes value = sb_get(place(kind, key));
    if (value.data) {
        sb_decode(kind, value, record);
    }
    return value.data;
}

Entries sb_list(const Kind *kind, Bytes prefix) {
    return sb_scan_prefix(place(kind, prefix));
}

void sb_save(const Kind *kind, Bytes key, const void *record) {
    Bytes *parts = sb_allocate(kind->count * sizeof(Bytes));
    for (size_t index = 0; index < kind->count; index++) {
        const Field *field = &kind->fields[index];
        Bytes value = field->is_number ? sb_encode_integer(*number_of(field, record), 8)
                                       : sb_encode_bytes(*text_of(field, record));
        parts[index] = JOIN(sb_encode_bytes(field->name), sb_encode_bytes(value));
    }
    Bytes head = JOIN(sb_encode_integer(VERSION, 1), sb_encode_integer(kind->count, 4));
    sb_put(place(kind, key), JOIN(head, sb_join(parts, kind->count)));
    announce(TEXT("saved"), kind, record);
}

void sb_remove(const Kind *kind, Bytes key) {
    void *record = sb_allocate(kind->size);
    if (sb_load(kind, key, record)) {
        sb_delete(place(kind, key));
        announce(TEXT("removed"), kind, record);
    }
}
