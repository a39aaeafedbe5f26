#include "encoding.h"

Bytes sb_encode_integer(uint64_t number, size_t width) {
    uint8_t *bytes = sb_allocate(sizeof number);
    __builtin_memcpy(bytes, &number, sizeof number);
    return (Bytes){bytes, width};
}

Bytes sb_encode_bytes(Bytes bytes) {
    return JOIN(sb_encode_integer(bytes.length, 4), bytes);
}

Bytes sb_hex(Bytes bytes) {
    uint8_t *digits = sb_allocate(2 * bytes.length);
    for (size_t index = 0; index < 2 * bytes.length; index++) {
        digits[index] = "0123456789abcdef"[bytes.data[index / 2] >> (index % 2 ? 0 : 4) & 15];
    }
    return (Bytes){digits, 2 * bytes.length};
}

Bytes sb_replace(Bytes text, Bytes (*substitute)(uint8_t byte)) {
    Bytes parts[256];
    bool is_known[256] = {0};
    size_t length = 0;
    for (size_t index = 0; index < text.length; index++) {
        uint8_t byte = text.data[index];
        if (!is_known[byte]) {
            Bytes part = substitute(byte);
            parts[byte] = part.data ? part : (Bytes){&text.data[index], 1};
            is_known[byte] = true;
        }
        length += parts[byte].length;
    }
    uint8_t *start = sb_allocate(length), *end = start;
    for (size_t index = 0; index < text.length; index++) {
        Bytes part = parts[text.data[index]];
        __builtin_memcpy(end, part.data, part.length);
        end += part.length;
    }
    return (Bytes){start, length};
}

Bytes sb_take(Bytes *input, size_t length) {
    if (!input->data || length > input->length) {
        return *input = NOTHING;
    }
    *input = (Bytes){input->data + length, input->length - length};
    return (Bytes){input->data - length, length};
}

uint64_t sb_take_integer(Bytes *input, size_t width) {
    uint64_t number = 0;
    Bytes bytes = sb_take(input, width);
    __builtin_memcpy(&number, bytes.data, bytes.length);
    return number;
}

Bytes sb_take_bytes(Bytes *input) {
    return sb_take(input, (size_t)sb_take_integer(input, 4));
}

Entries sb_take_entries(Bytes *input) {
    size_t count = (size_t)sb_take_integer(input, 4);
    if (count > input->length / 8) {
        *input = NOTHING;
        count = 0;
    }
    Entry *items = sb_allocate(count * sizeof(Entry));
    for (size_t index = 0; index < count; index++) {
        items[index].key = sb_take_bytes(input);
        items[index].value = sb_take_bytes(input);
    }
    return (Entries){items, count};
}
