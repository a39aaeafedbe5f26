#include "encoding.h"

enum { PAGE = 65536, ALIGNMENT = 16, MAX_DIGITS = 20 };

extern uint8_t __heap_base[];
static uint64_t used;

void sb_reset(void) {
    used = 0;
}

// Past the limit, growing ends the operation, so this never fails.
void *sb_allocate(size_t size) {
    uint8_t *start = __heap_base + used;
    used += ((uint64_t)size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t pages = (size_t)(((uintptr_t)__heap_base + used + PAGE - 1) / PAGE);
    if (pages > __builtin_wasm_memory_size(0)) {
        __builtin_wasm_memory_grow(0, pages - __builtin_wasm_memory_size(0));
    }
    return start;
}

bool sb_equal(Bytes left, Bytes right) {
    bool is_equal = left.length == right.length;
    for (size_t index = 0; is_equal && index < left.length; index++) {
        is_equal = left.data[index] == right.data[index];
    }
    return is_equal;
}

Bytes sb_join(const Bytes *parts, size_t count) {
    size_t length = 0;
    for (size_t index = 0; index < count; index++) {
        length += parts[index].length;
    }
    uint8_t *start = sb_allocate(length), *end = start;
    for (size_t index = 0; index < count; index++) {
        __builtin_memcpy(end, parts[index].data, parts[index].length);
        end += parts[index].length;
    }
    return (Bytes){start, length};
}

Bytes sb_number(uint64_t number) {
    uint8_t *end = (uint8_t *)sb_allocate(MAX_DIGITS) + MAX_DIGITS, *start = end;
    do {
        *--start = (uint8_t)('0' + number % 10);
    } while (number /= 10);
    return (Bytes){start, (size_t)(end - start)};
}

bool sb_parse(Bytes text, uint64_t *number) {
    uint64_t value = 0;
    for (size_t index = 0; index < text.length; index++) {
        uint8_t digit = (uint8_t)(text.data[index] - '0');
        if (digit > 9 || value > (UINT64_MAX - digit) / 10) {
            return false;
        }
        value = 10 * value + digit;
    }
    *number = value;
    return text.length > 0;
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n' || byte == '\f';
}

bool sb_words(Bytes text, Bytes *words, size_t count) {
    size_t found = 0;
    for (size_t index = 0; index < text.length; index++) {
        if (is_space(text.data[index])) {
            continue;
        }
        if (index == 0 || is_space(text.data[index - 1])) {
            if (found == count) {
                return false;
            }
            words[found++] = (Bytes){&text.data[index], 0};
        }
        words[found - 1].length++;
    }
    return found == count;
}
