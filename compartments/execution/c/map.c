#include "map.h"

#include "memory.h"

enum { ENTRY_OVERHEAD = 128, KEY_OFFSET = sizeof(u8) + sizeof(u32) };

// One allocation holds the node, the key and the value. The last two are laid out as a Put, so
// the journal and the sweep take an entry in one copy.
struct Entry {
    Node node;
    Table table;
    u32 name_length, value_length;
    u8 put[];
};

typedef struct {
    Tree tree;
    u32 count;
    u64 size;
} Contents;

// Either is null if the key was or is absent.
typedef struct {
    Entry *before, *after;
} Change;

// A tree for each table keeps lookups in the small ones short.
static Contents tables[LAST_TABLE - NO_TABLE + 1];
static u64 total_size;
static Buffer journal, changes;

static Contents *contents(Table table) {
    return &tables[table - NO_TABLE];
}

static Table table_of(Bytes key) {
    return key.length > 0 ? key.data[0] : NO_TABLE;
}

static Bytes name_of(Bytes key) {
    return bytes_after(key, key.length > 0);
}

Bytes entry_key(const Entry *entry) {
    return (Bytes){entry->put + KEY_OFFSET, (entry->table != NO_TABLE) + entry->name_length};
}

// The empty key's name starts inside the length that follows it, and is as empty.
Bytes entry_name(const Entry *entry) {
    return (Bytes){entry->put + KEY_OFFSET + 1, entry->name_length};
}

Bytes item_name(const Node *item) {
    return entry_name((const Entry *)item);
}

Bytes entry_value(const Entry *entry) {
    Bytes key = entry_key(entry);
    return (Bytes){key.data + key.length + sizeof(u32), entry->value_length};
}

Bytes entry_as_put(const Entry *entry) {
    size_t length = KEY_OFFSET + entry_key(entry).length + sizeof(u32) + entry->value_length;
    return (Bytes){entry->put, length};
}

u64 entry_size(const Entry *entry) {
    return entry_key(entry).length + entry->value_length + ENTRY_OVERHEAD;
}

static Entry *make_entry(Table table, Bytes name, Parts value) {
    u32 key_length = (table != NO_TABLE) + (u32)name.length;
    u32 value_length = (u32)parts_length(value);
    Entry *entry =
        allocate_movable(sizeof(Entry) + KEY_OFFSET + key_length + sizeof(u32) + value_length);
    entry->table = table;
    entry->name_length = (u32)name.length;
    entry->value_length = value_length;
    u8 *next = bytes_copy(entry->put, U8(ITEM_PUT));
    next = bytes_copy(next, VIEW(key_length));
    if (table != NO_TABLE) {
        *next++ = (u8)table;
    }
    next = bytes_copy(next, name);
    next = bytes_copy(next, VIEW(value_length));
    parts_copy(next, value);
    return entry;
}

static void count(const Entry *entry, int sign) {
    Contents *table = contents(entry->table);
    u64 size = (u64)sign * entry_size(entry);
    table->count += (u32)sign;
    table->size += size;
    total_size += size;
}

// Returns the entry that had its key, which is then out of the map.
static Entry *insert(Entry *entry) {
    Entry *old = (Entry *)tree_put(&contents(entry->table)->tree, &entry->node);
    count(entry, +1);
    if (old) {
        count(old, -1);
    }
    return old;
}

static void take_out(Entry *entry) {
    tree_remove(&entry->node);
    count(entry, -1);
}

const Entry *map_get(Table table, Bytes name) {
    return (const Entry *)tree_find(&contents(table)->tree, name);
}

const Entry *map_first(Table table) {
    return (const Entry *)tree_first(&contents(table)->tree);
}

const Entry *map_neighbour(const Entry *entry, Side side) {
    return (const Entry *)tree_neighbour(&entry->node, side);
}

const Entry *map_nearest(Table table, Bytes name, Side side) {
    return (const Entry *)tree_nearest(&contents(table)->tree, name, side);
}

static const Entry *or_later_table(const Entry *entry, Table table) {
    while (!entry && table < LAST_TABLE) {
        entry = map_first(++table);
    }
    return entry;
}

const Entry *map_sweep_from(Bytes key) {
    return or_later_table(map_nearest(table_of(key), name_of(key), AFTER), table_of(key));
}

// A leaf's entries lie all over memory. Touching them together makes one wait of many.
static void read_ahead(const Page *leaf) {
    for (u32 index = 0; index < leaf->count; index++) {
        Bytes put = entry_as_put((const Entry *)leaf->children[index]);
        (void)*(const volatile u8 *)&put.data[put.length - 1];
    }
}

const Entry *map_sweep_next(const Entry *entry) {
    if (entry->node.parent->least == &entry->node) {
        read_ahead(entry->node.parent);
    }
    return or_later_table(map_neighbour(entry, AFTER), entry->table);
}

u32 map_count(Table table) {
    return contents(table)->count;
}

u64 map_size(Table table) {
    return contents(table)->size;
}

u64 map_total_size(void) {
    return total_size;
}

const Entry *map_put(Table table, Bytes name, Parts value) {
    Change change = {.after = make_entry(table, name, value)};
    change.before = insert(change.after);
    write_raw(&changes, VIEW(change));
    write_raw(&journal, entry_as_put(change.after));
    return change.after;
}

void map_delete(Table table, Bytes name) {
    const Entry *entry = map_get(table, name);
    if (entry) {
        map_delete_entry(entry);
    }
}

void map_delete_entry(const Entry *entry) {
    Change change = {.before = (Entry *)entry};
    take_out(change.before);
    write_raw(&changes, VIEW(change));
    write_u8(&journal, ITEM_DELETE);
    write_bytes(&journal, entry_key(entry));
}

Buffer *map_journal(void) {
    return &journal;
}

MapMark map_mark(void) {
    return (MapMark){journal.length, changes.length};
}

static Change pop_change(void) {
    Change change;
    changes.length -= sizeof change;
    __builtin_memcpy(&change, changes.data + changes.length, sizeof change);
    return change;
}

void map_undo(MapMark mark) {
    journal.length = mark.journal_length;
    while (changes.length > mark.changes_length) {
        Change change = pop_change();
        if (change.before) {
            insert(change.before);
        } else {
            take_out(change.after);
        }
        release(change.after);
    }
}

void map_release_since(MapMark mark, Table table) {
    // The changes that are left can no longer be undone. They only wait for `map_settle`.
    size_t kept = mark.changes_length;
    for (size_t offset = kept; offset < changes.length; offset += sizeof(Change)) {
        Change change = *(Change *)(changes.data + offset);
        if (!change.before || change.before->table == table) {
            release(change.before);
        } else {
            *(Change *)(changes.data + kept) = change;
            kept += sizeof change;
        }
    }
    changes.length = kept;
}

void map_settle(void) {
    while (changes.length > 0) {
        release(pop_change().before);
    }
    close_gaps(tree_moved);
}

void map_clear(void) {
    for (size_t index = 0; index < COUNT(tables); index++) {
        // Most are never used, and take no memory unless they are written.
        if (tables[index].count > 0) {
            tree_clear(&tables[index].tree);
            tables[index] = (Contents){0};
        }
    }
    total_size = 0;
    journal.length = 0;
}

void map_restore(Bytes key, OptionalBytes value) {
    Entry *old;
    if (value.present) {
        old = insert(make_entry(table_of(key), name_of(key), PARTS(value.bytes)));
    } else if ((old = (Entry *)map_get(table_of(key), name_of(key)))) {
        take_out(old);
    }
    release(old);
}
