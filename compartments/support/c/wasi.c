#include "wasi.h"

enum { STANDARD_INPUT, STANDARD_OUTPUT };

size_t read_input(Space space) {
    u32 count = 0;
    ensure(fd_read(STANDARD_INPUT, &space, 1, &count) == 0 && count <= space.length);
    return count;
}

void write_output(Bytes bytes) {
    while (bytes.length > 0) {
        u32 count = 0;
        ensure(fd_write(STANDARD_OUTPUT, &bytes, 1, &count) == 0);
        bytes = bytes_after(bytes, count);
    }
}

#ifdef __wasm__
u8 *grow_memory(size_t pages) {
    size_t pages_before = __builtin_wasm_memory_grow(0, pages);
    ensure(pages_before != SIZE_MAX); // Running out halts, and never becomes a reply (R21).
    return (u8 *)(pages_before * WASM_PAGE);
}
#endif
