// Blocks lie end to end, and an empty one marks the end. A free block is merged with its free
// neighbours and listed in a bin by size, so allocating and releasing take constant time. Merging
// reads memory that is seldom in the cache, so some small blocks are kept as spares instead.
#include "memory.h"

#include "wasi.h"

typedef struct {
    u32 size_before; // Of the block that ends here, or 0 for the first.
    u32 size_and_kind;
} Block;

typedef struct FreeBlock {
    Block block;
    struct FreeBlock *next, *previous;
} FreeBlock;

typedef enum { PINNED, MOVABLE, FREE, SPARE } Kind;

enum {
    ALIGNMENT = 8,
    MAX_ALLOCATION = 1024 * MIB,
    MIN_GROWTH = 256 * KIB,
    MAX_GAPS = 256 * MIB,
    MAX_SPARE = 256,
    MAX_SPARE_BYTES = 1 * MIB,
    STEP_BITS = 4, // Each power of two is divided among 16 bins.
    BINS = 32 << STEP_BITS,
};

static Block *first, *end;
static FreeBlock *bins[BINS];
static u64 occupied[BINS / 64];
static FreeBlock *spares[MAX_SPARE / ALIGNMENT + 1]; // By size, and linked only by `next`.
static size_t free_bytes, spare_bytes;
static bool is_fragmented;

static u32 size_of(const Block *block) {
    return block->size_and_kind & ~(u32)(ALIGNMENT - 1);
}

static Kind kind_of(const Block *block) {
    return block->size_and_kind & (ALIGNMENT - 1);
}

// By address, since a block can be longer than the 2 GiB that a pointer's offset may span.
static Block *block_at(const Block *block, u32 offset) {
    return (Block *)((uintptr_t)block + offset);
}

static void shape(Block *block, u32 size, Kind kind) {
    block->size_and_kind = size | kind;
    block_at(block, size)->size_before = size;
}

static u32 bin_of(u32 size) {
    u32 power = 31 - (u32)__builtin_clz(size);
    return (power << STEP_BITS) + (size >> (power - STEP_BITS)) % (1 << STEP_BITS);
}

static void list(Block *block, u32 size) {
    u32 bin = bin_of(size);
    FreeBlock *listed = (FreeBlock *)block;
    shape(block, size, FREE);
    listed->previous = NULL;
    listed->next = bins[bin];
    if (listed->next) {
        listed->next->previous = listed;
    }
    bins[bin] = listed;
    occupied[bin / 64] |= (u64)1 << bin % 64;
    free_bytes += size;
}

static u32 unlist(Block *block) {
    u32 size = size_of(block), bin = bin_of(size);
    FreeBlock *listed = (FreeBlock *)block;
    *(listed->previous ? &listed->previous->next : &bins[bin]) = listed->next;
    if (listed->next) {
        listed->next->previous = listed->previous;
    }
    if (!bins[bin]) {
        occupied[bin / 64] &= ~((u64)1 << bin % 64);
    }
    free_bytes -= size;
    return size;
}

static Block *merge_and_list(Block *block, u32 size) {
    Block *after = block_at(block, size);
    Block *before = (Block *)((uintptr_t)block - block->size_before);
    if (kind_of(after) == FREE) {
        size += unlist(after);
    }
    if (before != block && kind_of(before) == FREE) {
        size += unlist(before);
        block = before;
    }
    list(block, size);
    return block;
}

static void keep_spare(Block *block, u32 size) {
    FreeBlock *spare = (FreeBlock *)block;
    block->size_and_kind = size | SPARE;
    spare->next = spares[size / ALIGNMENT];
    spares[size / ALIGNMENT] = spare;
    spare_bytes += size;
}

static Block *take_spare(u32 size, Kind kind) {
    FreeBlock *spare = spares[size / ALIGNMENT];
    spares[size / ALIGNMENT] = spare->next;
    spare_bytes -= size;
    spare->block.size_and_kind = size | kind;
    return &spare->block;
}

static void free_spares(void) {
    for (u32 size = 0; size <= MAX_SPARE; size += ALIGNMENT) {
        while (spares[size / ALIGNMENT]) {
            merge_and_list(take_spare(size, PINNED), size);
        }
    }
}

// The first block in the size's own bin may be too small. Any in a later bin is large enough.
static Block *find_free(u32 size) {
    u32 bin = bin_of(size);
    if (bins[bin] && size_of(&bins[bin]->block) >= size) {
        return &bins[bin]->block;
    }
    for (bin++; bin < BINS; bin += 64 - bin % 64) {
        u64 later = occupied[bin / 64] >> bin % 64;
        if (later) {
            return &bins[bin + (u32)__builtin_ctzll(later)]->block;
        }
    }
    return NULL;
}

static Block *grow(u32 size) {
    is_fragmented |= free_bytes > MAX_GAPS;
    u32 pages = (u32)maximum(size, MIN_GROWTH) / WASM_PAGE + 1;
    u32 added = pages * WASM_PAGE;
    Block *start = (Block *)grow_memory(pages);
    if (end) {
        ensure(start == end + 1);
    } else {
        first = end = start;
        first->size_before = 0;
        added -= sizeof(Block);
    }
    Block *block = end;
    end = block_at(block, added);
    end->size_and_kind = PINNED;
    return merge_and_list(block, added);
}

static void *allocate_kind(size_t wanted, Kind kind) {
    ensure(wanted <= MAX_ALLOCATION);
    u32 size = (u32)maximum(sizeof(Block) + wanted, sizeof(FreeBlock));
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size <= MAX_SPARE && spares[size / ALIGNMENT]) {
        return take_spare(size, kind) + 1;
    }
    Block *block = find_free(size);
    if (!block) {
        free_spares();
        block = find_free(size);
    }
    if (!block) {
        block = grow(size);
    }
    u32 rest = unlist(block) - size;
    if (rest >= sizeof(FreeBlock)) {
        list(block_at(block, size), rest);
    } else {
        size += rest;
    }
    shape(block, size, kind);
    return block + 1;
}

void *allocate(size_t size) {
    return allocate_kind(size, PINNED);
}

void *allocate_movable(size_t size) {
    return allocate_kind(size, MOVABLE);
}

void release(void *pointer) {
    if (pointer) {
        Block *block = (Block *)pointer - 1;
        u32 size = size_of(block);
        ensure(kind_of(block) == PINNED || kind_of(block) == MOVABLE);
        if (size <= MAX_SPARE && spare_bytes < MAX_SPARE_BYTES) {
            keep_spare(block, size);
        } else {
            merge_and_list(block, size);
        }
    }
}

void close_gaps(Moved *moved) {
    if (!is_fragmented) {
        return;
    }
    is_fragmented = false;
    free_spares();
    for (Block *gap = first; gap != end; gap = block_at(gap, size_of(gap))) {
        if (kind_of(gap) != FREE) {
            continue;
        }
        // The gap changes places with each movable block after it, and swallows each free one.
        u32 gap_size = unlist(gap);
        for (Block *next; kind_of(next = block_at(gap, gap_size)) != PINNED;) {
            if (kind_of(next) == FREE) {
                gap_size += unlist(next);
                continue;
            }
            u32 size = size_of(next);
            __builtin_memmove(gap + 1, next + 1, size - sizeof(Block));
            shape(gap, size, MOVABLE);
            moved((uintptr_t)(next + 1), gap + 1);
            gap = block_at(gap, size);
        }
        list(gap, gap_size);
    }
}
