// The heap. Allocation never fails: running out halts the keep (R21).
#pragma once

#include "bytes.h"

void *allocate(size_t size);

// For a block that `close_gaps` may move.
void *allocate_movable(size_t size);

// Takes null too.
void release(void *pointer);

// Told of each move, to mend the pointers to that block. Only `to` may be read.
typedef void Moved(uintptr_t from, void *to);

// Slides the movable blocks together if the heap had to grow while over 256 MiB of it lay free.
// Otherwise a writer who leaves a few values of each size could take any amount of memory (R4).
void close_gaps(Moved *moved);
