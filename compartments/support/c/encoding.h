// Reading and writing Borsh.
#pragma once

#include "bytes.h"

enum { VERSION = 1 };

// A read past the end gives zeros or no bytes, and fails the reader for good. So a decoder reads
// all its fields without looking, and its caller asks `is_decoded` once.
typedef struct {
    Bytes rest;
    bool failed;
} Reader;

typedef struct {
    bool present;
    Bytes bytes;
} OptionalBytes;

typedef struct {
    bool present;
    u64 value;
} OptionalU64;

static inline Reader reader_of(Bytes bytes) {
    return (Reader){.rest = bytes};
}

// Returns false.
bool reader_fail(Reader *reader);

// Whether every read worked, and they used all the bytes.
bool is_decoded(const Reader *reader);

// What has been read since the reader was `start`.
Bytes read_since(const Reader *reader, Reader start);

Bytes read_raw(Reader *reader, u64 length);
Bytes read_bytes(Reader *reader);

static inline void read_into(Reader *reader, void *object, size_t size) {
    Bytes raw = read_raw(reader, size);
    if (raw.length == size) {
        __builtin_memcpy(object, raw.data, size);
    } else {
        __builtin_memset(object, 0, size);
    }
}

// For an object that has no padding, and for which any bytes are a value.
#define READ(reader, object) read_into(reader, &(object), sizeof(object))

u8 read_u8(Reader *reader);
u32 read_u32(Reader *reader);
u64 read_u64(Reader *reader);
u8 read_tag(Reader *reader, u8 variants);
bool read_bool(Reader *reader);
bool read_version(Reader *reader);
OptionalBytes read_optional_bytes(Reader *reader);
OptionalU64 read_optional_u64(Reader *reader);

// Bytes that grow at the end. All zeros is an empty one. Growing moves them, so a view of a
// buffer is good only until the next write to it.
typedef struct {
    u8 *data;
    size_t length, capacity;
} Buffer;

// Makes room for this many more bytes.
void buffer_reserve(Buffer *buffer, size_t more);

// Adds bytes for the caller to fill.
u8 *buffer_extend(Buffer *buffer, size_t more);

Bytes buffer_bytes(const Buffer *buffer);

// Replaces the contents, and returns them.
Bytes buffer_set(Buffer *buffer, Parts parts);

// Fills in a length or count that was not known when its place was written.
void buffer_patch_u32(Buffer *buffer, size_t offset, u32 value);

size_t parts_length(Parts parts);

// Returns the end of the copy.
u8 *parts_copy(u8 *destination, Parts parts);

static inline void write_raw(Buffer *buffer, Bytes raw) {
    bytes_copy(buffer_extend(buffer, raw.length), raw);
}

void write_parts(Buffer *buffer, Parts parts);
void write_bytes(Buffer *buffer, Bytes bytes);
void write_u8(Buffer *buffer, u8 value);
void write_u32(Buffer *buffer, u32 value);
void write_u64(Buffer *buffer, u64 value);
void write_optional_u64(Buffer *buffer, OptionalU64 optional);

// A list whose items are encoded as they come.
typedef struct {
    Buffer items;
    u32 count;
} List;

void list_clear(List *list);
void write_list(Buffer *buffer, const List *list);
