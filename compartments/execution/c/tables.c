#include "tables.h"

Reader read_entry(const Entry *entry) {
    ensure(entry);
    return reader_of(entry_value(entry));
}

void load(Table table, Bytes name, void *object, size_t size) {
    const Entry *entry = map_get(table, name);
    Reader reader = entry ? read_entry(entry) : reader_of(NO_BYTES);
    read_into(&reader, object, size);
    ensure(!entry || is_decoded(&reader));
}

u64 held(void) {
    return map_size(TABLE_DATA) + map_size(TABLE_CODE);
}
