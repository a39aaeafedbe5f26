// The one ordered map that holds all of Execution's state, and the journal of its writes.
//
// A key is a table's byte and a name. An entry never changes, and stays readable after it is
// overwritten or deleted, until `map_settle`. Only undoing the write that made it, or
// `map_release_since`, ends it sooner.
#pragma once

#include "encoding.h"
#include "tree.h"

// A key's first byte, or NO_TABLE for the empty key, which only an import can bring.
typedef int Table;
enum { NO_TABLE = -1, LAST_TABLE = UINT8_MAX };

typedef enum { ITEM_DELETE, ITEM_PUT, ITEM_END, ITEM_KINDS } ItemKind;

typedef struct Entry Entry;

Bytes entry_key(const Entry *entry);
Bytes entry_name(const Entry *entry);
Bytes entry_value(const Entry *entry);
Bytes entry_as_put(const Entry *entry);

// What an entry counts for in quotas, whatever memory it takes (R21).
u64 entry_size(const Entry *entry);

// All of these give null if there is no such entry. These four keep to one table.
const Entry *map_get(Table table, Bytes name);
const Entry *map_first(Table table);
const Entry *map_neighbour(const Entry *entry, Side side);
// The first entry from `name` on, or the last before it.
const Entry *map_nearest(Table table, Bytes name, Side side);

// These two go through all tables.
const Entry *map_sweep_from(Bytes key);
const Entry *map_sweep_next(const Entry *entry);

u32 map_count(Table table);
u64 map_size(Table table);
u64 map_total_size(void);

const Entry *map_put(Table table, Bytes name, Parts value);
void map_delete(Table table, Bytes name);
void map_delete_entry(const Entry *entry);

// The items of the writes since the last record, which takes them from here.
Buffer *map_journal(void);

typedef struct {
    size_t journal_length, changes_length;
} MapMark;

MapMark map_mark(void);
void map_undo(MapMark mark);

// Frees what the writes since a mark overwrote in one table, whose entries nobody may then hold.
// Nothing written so far can be undone after it.
void map_release_since(MapMark mark, Table table);

// Frees what was overwritten, and may move the rest: no entry or mark may be held across it.
void map_settle(void);

// These two are for an import. They leave no journal and cannot be undone.
void map_clear(void);
void map_restore(Bytes key, OptionalBytes value);

#define FOR_EACH_ENTRY(entry, table) \
    for (const Entry *entry = map_first(table); entry; entry = map_neighbour(entry, AFTER))
