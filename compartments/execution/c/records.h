// The chain of sealed records, each a journal and the next stretch of a sweep through the map.
#pragma once

#include "crypto.h"

typedef struct {
    u64 height;
    Digest digest;
} Link;

_Static_assert(sizeof(Link) == 40, "it is its own encoding");

// Borrows from the frame.
typedef struct {
    Bytes header;
    Link previous;
    Bytes ciphertext;
} Record;

Link records_head(void);

// Where the latest run of records that spans a whole pass of the sweep starts.
Link records_snapshot_base(void);

// Empties the map and the journal. The next record follows `head`.
void records_restart(Link head);

// Makes the next record from the journal, which must stay untouched until `write_record`.
void records_seal(void);
void write_record(Buffer *output);

Record read_record(Reader *reader);

// Applies the record that follows the head, while the map stays within `max_size`. If it fails,
// the map holds part of it.
bool records_apply(const Record *record, u64 max_size);
