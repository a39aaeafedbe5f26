#include "records.h"

#include "key.h"
#include "map.h"
#include "rules.h"

enum { SWEPT_PER_WRITTEN = 2 };

static Link head;

static struct {
    Buffer cursor;
    i64 balance;
    Link pass_base, snapshot_base;
} sweep;

static Buffer sealed_header;

Link records_head(void) {
    return head;
}

Link records_snapshot_base(void) {
    return sweep.snapshot_base;
}

void records_restart(Link new_head) {
    map_clear();
    head = sweep.pass_base = sweep.snapshot_base = new_head;
    sweep.cursor.length = 0;
    sweep.balance = 0;
}

static void advance_head(Bytes header, Bytes ciphertext) {
    head = (Link){head.height + 1, HASH(TEXT("splitbft record"), header, ciphertext)};
}

static void append_sweep(Buffer *plaintext) {
    i64 earned = SWEPT_PER_WRITTEN * (i64)plaintext->length;
    if (__builtin_add_overflow(sweep.balance, earned, &sweep.balance)) {
        sweep.balance = INT64_MAX;
    }
    if (sweep.cursor.length == 0) {
        sweep.pass_base = head;
    }
    const Entry *entry = map_sweep_from(buffer_bytes(&sweep.cursor));
    for (; entry && sweep.balance > 0; entry = map_sweep_next(entry)) {
        Bytes put = entry_as_put(entry);
        write_raw(plaintext, put);
        sweep.balance -= (i64)put.length;
    }
    Bytes cursor = buffer_set(&sweep.cursor, PARTS(entry ? entry_key(entry) : NO_BYTES));
    if (!entry) {
        sweep.balance = 0;
        sweep.snapshot_base = sweep.pass_base;
    }
    write_u8(plaintext, ITEM_END);
    write_bytes(plaintext, cursor);
    write_parts(plaintext,
                PARTS(VIEW(sweep.balance), VIEW(sweep.pass_base), VIEW(sweep.snapshot_base)));
}

// The journal becomes the plaintext, and then the ciphertext, in place.
void records_seal(void) {
    Buffer *record = map_journal();
    append_sweep(record);
    size_t length = record->length;
    // Keyed, or a host could test its guesses at the plaintext (R9).
    Digest nonce = HMAC(keys->record_nonce, VIEW(head), buffer_bytes(record));
    Bytes header = buffer_set(&sealed_header,
                              PARTS(U16(VERSION), U32(keys->generation), VIEW(head), VIEW(nonce)));
    buffer_extend(record, TAG_LENGTH);
    seal(cipher_for(keys->record, header), (Bytes){record->data, length}, record->data);
    advance_head(header, buffer_bytes(record));
}

void write_record(Buffer *output) {
    write_raw(output, buffer_bytes(&sealed_header));
    write_bytes(output, buffer_bytes(map_journal()));
    map_journal()->length = 0;
}

Record read_record(Reader *reader) {
    Reader start = *reader;
    Record record;
    read_version(reader);
    read_u32(reader); // The secret's generation and the nonce count only toward the seal.
    READ(reader, record.previous);
    read_raw(reader, sizeof(Digest));
    record.header = read_since(reader, start);
    record.ciphertext = read_bytes(reader);
    return record;
}

static bool apply_items(Reader items, u64 max_size) {
    for (ItemKind kind; (kind = read_tag(&items, ITEM_KINDS)) != ITEM_END;) {
        Bytes key = read_bytes(&items);
        OptionalBytes value = {kind == ITEM_PUT, kind == ITEM_PUT ? read_bytes(&items) : NO_BYTES};
        if (items.failed) {
            return false;
        }
        map_restore(key, value);
        // A faulty Execution can seal anything, and nothing is proven until the last record.
        REQUIRE(R4, map_total_size() <= max_size, false);
    }
    buffer_set(&sweep.cursor, PARTS(read_bytes(&items)));
    READ(&items, sweep.balance);
    READ(&items, sweep.pass_base);
    READ(&items, sweep.snapshot_base);
    REQUIRE(R4, is_decoded(&items), false);
    return true;
}

bool records_apply(const Record *record, u64 max_size) {
    static Buffer plaintext;
    REQUIRE(R15, SAME(record->previous, head), false);
    Cipher cipher = cipher_for(keys->record, record->header);
    if (!unseal(cipher, record->ciphertext, &plaintext) ||
        !apply_items(reader_of(buffer_bytes(&plaintext)), max_size)) {
        return false;
    }
    advance_head(record->header, record->ciphertext);
    return true;
}
