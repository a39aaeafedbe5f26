// The pipes, the seed and the memory that a keep gives its module.
#pragma once

#include "bytes.h"

// The sanitizers run these sources natively, where the imports are ordinary functions.
#ifdef __wasm__
#define IMPORT(module, name) __attribute__((import_module(module), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(name)))
#else
#define IMPORT(module, name)
#define EXPORT(name)
#endif

typedef struct {
    u8 *data;
    size_t length;
} Space;

IMPORT("wasi_snapshot_preview1", fd_read)
u32 fd_read(u32 descriptor, const Space *buffers, u32 count, u32 *read);
IMPORT("wasi_snapshot_preview1", fd_write)
u32 fd_write(u32 descriptor, const Bytes *buffers, u32 count, u32 *written);
IMPORT("wasi_snapshot_preview1", random_get)
u32 random_get(u8 *buffer, u32 length);

// Blocks, and returns how much it read: 0 once the input has ended.
size_t read_input(Space space);
void write_output(Bytes bytes);

enum { WASM_PAGE = 64 * KIB };

// Adds pages at the end of memory, and returns the first.
u8 *grow_memory(size_t pages);
