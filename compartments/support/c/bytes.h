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

// Returns the end of the copy.
static inline u8 *bytes_copy(u8 *destination, Bytes source) {
    __builtin_memmove(destination, source.data, source.length);
    return destination + source.length;
}

// Orders as unsigned bytes (R21). Its time depends on the bytes.
static inline int bytes_compare(Bytes left, Bytes right) {
    size_t shared = left.length < right.length ? left.length : right.length;
    size_t offset = 0;
    for (; shared - offset >= sizeof(u64); offset += sizeof(u64)) {
        u64 left_word, right_word;
        __builtin_memcpy(&left_word, left.data + offset, sizeof(u64));
        __builtin_memcpy(&right_word, right.data + offset, sizeof(u64));
        if (left_word != right_word) {
            offset += (size_t)__builtin_ctzll(left_word ^ right_word) / 8;
            return left.data[offset] - right.data[offset];
        }
    }
    for (; offset < shared; offset++) {
        if (left.data[offset] != right.data[offset]) {
            return left.data[offset] - right.data[offset];
        }
    }
    return (left.length > right.length) - (left.length < right.length);
}

static inline bool bytes_equal(Bytes left, Bytes right) {
    return left.length == right.length && bytes_compare(left, right) == 0;
}

static inline bool bytes_start_with(Bytes bytes, Bytes prefix) {
    return bytes_equal(bytes_before(bytes, prefix.length), prefix);
}

#define SAME(left, right) bytes_equal(VIEW(left), VIEW(right))
