// Integers, and borrowed byte strings.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer is its own encoding");

enum { KIB = 1024, MIB = 1024 * KIB };

// `data` is never null, even when there are no bytes.
typedef struct {
    const u8 *data;
    size_t length;
} Bytes;

// One byte string in several pieces, so that nobody has to join them first.
typedef struct {
    const Bytes *pieces;
    size_t count;
} Parts;

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TEXT(literal) ((Bytes){(const u8 *)"" literal, sizeof(literal) - 1})
#define NO_BYTES TEXT("")

// The bytes of an object, which must have no padding.
#define VIEW(object) ((Bytes){(const u8 *)&(object), sizeof(object)})

// These live until the end of the block that names them.
#define U8(number) VIEW((u8){number})
#define U16(number) VIEW((u16){number})
#define U32(number) VIEW((u32){number})
#define U64(number) VIEW((u64){number})
#define BIG_ENDIAN_U32(number) U32(__builtin_bswap32(number))
#define BIG_ENDIAN_U64(number) U64(__builtin_bswap64(number))
#define PARTS(...) ((Parts){(const Bytes[]){__VA_ARGS__}, COUNT(((const Bytes[]){__VA_ARGS__}))})

// Halts the keep. It is for what only a bug can make false, never for an input (R4).
static inline void ensure(bool invariant) {
    if (!invariant) {
        __builtin_trap();
    }
}

static inline u64 minimum(u64 left, u64 right) {
    return left < right ? left : right;
}

static inline u64 maximum(u64 left, u64 right) {
    return left > right ? left : right;
}

static inline u64 saturating_add(u64 left, u64 right) {
    return left + minimum(right, UINT64_MAX - left);
}

// At most the first `length` bytes.
static inline Bytes bytes_before(Bytes bytes, size_t length) {
    return (Bytes){bytes.data, (size_t)minimum(length, bytes.length)};
}

static inline Bytes bytes_after(Bytes bytes, size_t length) {
    ensure(length <= bytes.length);
    return (Bytes){bytes.data + length, bytes.length - length};
}

typedef u8 Bytes16 __attribute__((vector_size(16)));
typedef u8 Bytes32 __attribute__((vector_size(32)));

// Copies what is one to two Pieces long, as its first and its last.
#define COPY_ENDS(Piece, destination, source)                         \
    do {                                                              \
        Piece head, tail;                                             \
        size_t offset = (source).length - sizeof(Piece);              \
        __builtin_memcpy(&head, (source).data, sizeof head);          \
        __builtin_memcpy(&tail, (source).data + offset, sizeof tail); \
        __builtin_memcpy(destination, &head, sizeof head);            \
        __builtin_memcpy((destination) + offset, &tail, sizeof tail); \
    } while (false)

// Returns the end of the copy, which may overlap the source. Short ones avoid `memory.copy`, which
// is a call into the runtime.
static inline u8 *bytes_copy(u8 *destination, Bytes source) {
    if (source.length > 64) {
        __builtin_memmove(destination, source.data, source.length);
    } else if (source.length > 32) {
        COPY_ENDS(Bytes32, destination, source);
    } else if (source.length >= 16) {
        COPY_ENDS(Bytes16, destination, source);
    } else if (source.length >= 8) {
        COPY_ENDS(u64, destination, source);
    } else if (source.length >= 4) {
        COPY_ENDS(u32, destination, source);
    } else if (source.length >= 2) {
        COPY_ENDS(u16, destination, source);
    } else if (source.length == 1) {
        *destination = *source.data;
    }
    return destination + source.length;
}

// The eight bytes at an offset, all of which must be there.
static inline u64 word_at(Bytes bytes, size_t offset) {
    u64 word;
    __builtin_memcpy(&word, bytes.data + offset, sizeof word);
    return word;
}

// How many first bytes are the same in both.
static inline size_t bytes_shared(Bytes left, Bytes right) {
    size_t length = left.length < right.length ? left.length : right.length;
    size_t offset = 0;
    if (length < sizeof(u64)) {
        while (offset < length && left.data[offset] == right.data[offset]) {
            offset++;
        }
        return offset;
    }
    // The last word may overlap the one before it.
    size_t last = length - sizeof(u64);
    while (offset < last && word_at(left, offset) == word_at(right, offset)) {
        offset += sizeof(u64);
    }
    offset = offset < last ? offset : last;
    u64 difference = word_at(left, offset) ^ word_at(right, offset);
    return difference ? offset + (size_t)__builtin_ctzll(difference) / 8 : length;
}

// Orders as unsigned bytes (R21). Its time depends on the bytes.
static inline int bytes_compare(Bytes left, Bytes right) {
    size_t shared = bytes_shared(left, right);
    if (shared < left.length && shared < right.length) {
        return left.data[shared] - right.data[shared];
    }
    return (left.length > right.length) - (left.length < right.length);
}

static inline bool bytes_equal(Bytes left, Bytes right) {
    return left.length == right.length && bytes_shared(left, right) == left.length;
}

static inline bool bytes_start_with(Bytes bytes, Bytes prefix) {
    return bytes_equal(bytes_before(bytes, prefix.length), prefix);
}

#define SAME(left, right) bytes_equal(VIEW(left), VIEW(right))
