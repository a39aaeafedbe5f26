#include "encoding.h"

#include "memory.h"
#include "rules.h"

enum { MIN_CAPACITY = 256, MAX_CAPACITY = 256 * MIB };

bool reader_fail(Reader *reader) {
    reader->failed = true;
    reader->rest.length = 0;
    return false;
}

bool is_decoded(const Reader *reader) {
    REQUIRE(R4, !reader->failed, false);
    REQUIRE(R4, reader->rest.length == 0, false);
    return true;
}

Bytes read_since(const Reader *reader, Reader start) {
    return bytes_before(start.rest, start.rest.length - reader->rest.length);
}

Bytes read_raw(Reader *reader, u64 length) {
    if (length > reader->rest.length) {
        reader_fail(reader);
        return NO_BYTES;
    }
    Bytes raw = bytes_before(reader->rest, (size_t)length);
    reader->rest = bytes_after(reader->rest, (size_t)length);
    return raw;
}

Bytes read_bytes(Reader *reader) {
    return read_raw(reader, read_u32(reader));
}

u8 read_u8(Reader *reader) {
    u8 value;
    READ(reader, value);
    return value;
}

u32 read_u32(Reader *reader) {
    u32 value;
    READ(reader, value);
    return value;
}

u64 read_u64(Reader *reader) {
    u64 value;
    READ(reader, value);
    return value;
}

u8 read_tag(Reader *reader, u8 variants) {
    u8 tag = read_u8(reader);
    REQUIRE(R4, tag < variants, reader_fail(reader));
    return tag;
}

bool read_bool(Reader *reader) {
    return read_tag(reader, 2);
}

bool read_version(Reader *reader) {
    u16 version;
    READ(reader, version);
    REQUIRE(R2, version == VERSION, reader_fail(reader));
    return true;
}

OptionalBytes read_optional_bytes(Reader *reader) {
    bool present = read_bool(reader);
    return (OptionalBytes){present, present ? read_bytes(reader) : NO_BYTES};
}

OptionalU64 read_optional_u64(Reader *reader) {
    bool present = read_bool(reader);
    return (OptionalU64){present, present ? read_u64(reader) : 0};
}

// Kept apart, so that the check for room is small enough to inline.
__attribute__((noinline)) static void buffer_grow(Buffer *buffer, size_t more) {
    ensure(more <= MAX_CAPACITY - buffer->length);
    size_t capacity = MIN_CAPACITY;
    while (capacity < buffer->length + more) {
        capacity *= 2;
    }
    u8 *data = allocate(capacity);
    bytes_copy(data, buffer_bytes(buffer));
    release(buffer->data);
    buffer->data = data;
    buffer->capacity = capacity;
}

void buffer_reserve(Buffer *buffer, size_t more) {
    if (!buffer->data || more > buffer->capacity - buffer->length) {
        buffer_grow(buffer, more);
    }
}

u8 *buffer_extend(Buffer *buffer, size_t more) {
    buffer_reserve(buffer, more);
    u8 *added = buffer->data + buffer->length;
    buffer->length += more;
    return added;
}

Bytes buffer_bytes(const Buffer *buffer) {
    return buffer->data ? (Bytes){buffer->data, buffer->length} : NO_BYTES;
}

Bytes buffer_set(Buffer *buffer, Parts parts) {
    buffer->length = 0;
    write_parts(buffer, parts);
    return buffer_bytes(buffer);
}

void buffer_patch_u32(Buffer *buffer, size_t offset, u32 value) {
    ensure(bytes_after(buffer_bytes(buffer), offset).length >= sizeof value);
    bytes_copy(buffer->data + offset, VIEW(value));
}

size_t parts_length(Parts parts) {
    size_t length = 0;
    for (size_t index = 0; index < parts.count; index++) {
        length += parts.pieces[index].length;
    }
    return length;
}

u8 *parts_copy(u8 *destination, Parts parts) {
    for (size_t index = 0; index < parts.count; index++) {
        destination = bytes_copy(destination, parts.pieces[index]);
    }
    return destination;
}

void write_parts(Buffer *buffer, Parts parts) {
    for (size_t index = 0; index < parts.count; index++) {
        write_raw(buffer, parts.pieces[index]);
    }
}

void write_bytes(Buffer *buffer, Bytes bytes) {
    write_u32(buffer, (u32)bytes.length);
    write_raw(buffer, bytes);
}

void write_u8(Buffer *buffer, u8 value) {
    write_raw(buffer, VIEW(value));
}

void write_u32(Buffer *buffer, u32 value) {
    write_raw(buffer, VIEW(value));
}

void write_u64(Buffer *buffer, u64 value) {
    write_raw(buffer, VIEW(value));
}

void write_optional_u64(Buffer *buffer, OptionalU64 optional) {
    write_u8(buffer, optional.present);
    if (optional.present) {
        write_u64(buffer, optional.value);
    }
}

void list_clear(List *list) {
    list->items.length = 0;
    list->count = 0;
}

void write_list(Buffer *buffer, const List *list) {
    write_u32(buffer, list->count);
    write_raw(buffer, buffer_bytes(&list->items));
}
