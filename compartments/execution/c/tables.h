// What each first byte of a key stands for. docs/execution.md has the layouts.
#pragma once

#include "map.h"

enum {
    TABLE_APPLICATIONS = 'a',
    TABLE_LAST_NUMBER = 'b',
    TABLE_CLOCK = 'c',
    TABLE_DATA = 'd',
    TABLE_ROSTER = 'e',
    TABLE_REMOVED = 'g',
    TABLE_OUTCOMES = 'i',
    TABLE_KEYS = 'k',
    TABLE_LEDGER = 'l',
    TABLE_CODE = 'm',
    TABLE_NEXT_REPLY = 'n',
    TABLE_PRINCIPALS = 'p',
    TABLE_REPLIES = 'r',
    TABLE_SESSIONS = 's',
    TABLE_OUTCOME_SIZES = 'u',
    TABLE_EXPIRIES = 'x',
};

// Reads an entry's value. Only certified state is read, so one that does not decode is a bug:
// each decoder ends with `ensure(is_decoded(...))`.
Reader read_entry(const Entry *entry);

// For a value of fixed size. An absent one is zeros.
void load(Table table, Bytes name, void *object, size_t size);
#define LOAD(table, name, object) load(table, name, &(object), sizeof(object))

// What counts toward the quota (R21).
u64 held(void);
