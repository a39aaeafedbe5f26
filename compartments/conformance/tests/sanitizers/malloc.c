// Stands in for memory.c, so that the sanitizer knows where each block ends and when it is freed.
#include <stdlib.h>

#include "memory.h"

void *allocate(size_t size) {
    void *block = malloc(size);
    ensure(block);
    return block;
}

void *allocate_movable(size_t size) {
    return allocate(size);
}

void release(void *pointer) {
    free(pointer);
}

void close_gaps(Moved *moved) {
    (void)moved;
}
