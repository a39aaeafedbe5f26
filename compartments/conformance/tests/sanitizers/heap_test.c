// The real heap, which malloc.c replaces in the other runs, under the map that lives in it.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "map.h"
#include "wasi.h"

#define CHECK(condition)                                            \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(EXIT_FAILURE);                                     \
        }                                                           \
    } while (false)

enum { TABLE = 'd', KEYS = 2000, MAX_VALUE = 2 * MIB, MAX_MEMORY = 1024 * MIB };

static size_t memory_size;
static u8 pattern[MAX_VALUE + 256];

u8 *grow_memory(size_t pages) {
    static u8 *memory;
    if (!memory) {
        memory = mmap(NULL, MAX_MEMORY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    u8 *added = memory + memory_size;
    memory_size += pages * WASM_PAGE;
    CHECK(memory_size <= MAX_MEMORY);
    CHECK(mprotect(added, pages * WASM_PAGE, PROT_READ | PROT_WRITE) == 0);
    return added;
}

static u32 below(u32 limit) {
    static unsigned seed = 1;
    return (u32)rand_r(&seed) % limit;
}

static Bytes value_of(u32 key, u32 length) {
    return (Bytes){pattern + key % 256, length};
}

static void put(u32 key, u32 length) {
    map_put(TABLE, BIG_ENDIAN_U32(key), PARTS(value_of(key, length)));
}

static void settle(void) {
    map_journal()->length = 0;
    map_settle();
}

// Returns the least item under a node. An entry begins with its node.
static const Node *check_pages(const Node *node) {
    if (node->height == 0) {
        return node;
    }
    const Page *page = (const Page *)node;
    CHECK(page->count <= MAX_CHILDREN && page->count >= (node->parent ? MIN_CHILDREN : 1));
    for (u32 index = 0; index < page->count; index++) {
        const Node *child = page->children[index], *least = check_pages(child);
        CHECK(child->parent == page && child->height == node->height - 1);
        CHECK(index > 0 || page->least == least);
        CHECK(bytes_shared(item_name(least), item_name(page->least)) >= page->shared);
    }
    return page->least;
}

// `lengths` has each key's value's length, or 0 if the key is absent.
static void check_map(const u32 *lengths, u32 keys) {
    const Entry *entry = map_first(TABLE), *previous = NULL;
    u64 size = 0;
    for (u32 key = 0; key < keys; key++) {
        CHECK(map_nearest(TABLE, BIG_ENDIAN_U32(key), AFTER) == entry);
        CHECK(map_nearest(TABLE, BIG_ENDIAN_U32(key), BEFORE) == previous);
        if (lengths[key] > 0) {
            CHECK(entry && bytes_equal(entry_name(entry), BIG_ENDIAN_U32(key)));
            CHECK(bytes_equal(entry_value(entry), value_of(key, lengths[key])));
            size += 5 + lengths[key] + 128;
            previous = entry;
            entry = map_neighbour(entry, AFTER);
        }
    }
    CHECK(!entry && map_size(TABLE) == size);
    const Node *root = (const Node *)previous;
    while (root && root->parent) {
        root = &root->parent->node;
    }
    CHECK(!root || check_pages(root) == (const Node *)map_first(TABLE));
}

static void churn_matches_a_model_in_flat_memory(void) {
    enum { ROUNDS = 2000 };
    static struct {
        u32 lengths[KEYS];
    } model, saved;
    size_t size_at_half = 0;
    for (u32 round = 0; round < ROUNDS; round++) {
        MapMark mark = map_mark();
        saved = model;
        for (u32 writes = below(400); writes > 0; writes--) {
            u32 key = below(KEYS);
            model.lengths[key] = below(3) == 0 ? 0 : 1 + below(1u << below(14));
            if (model.lengths[key] > 0) {
                put(key, model.lengths[key]);
            } else {
                map_delete(TABLE, BIG_ENDIAN_U32(key));
            }
        }
        if (below(4) == 0) {
            map_undo(mark);
            model = saved;
        }
        settle();
        if (round % 50 == 0) {
            check_map(model.lengths, KEYS);
        }
        size_at_half = round == ROUNDS / 2 ? memory_size : size_at_half;
    }
    CHECK(memory_size <= size_at_half + 512 * KIB);
    map_clear();
}

// Fills 320 MiB, and keeps one value in 16. No larger value fits in the gaps between those, so
// without compaction the heap would grow by all that is written next.
static void gaps_that_fit_nothing_are_closed(void) {
    enum { SMALL = 64 * KIB, SMALL_COUNT = 5120, LARGE_COUNT = 128 };
    static u32 lengths[SMALL_COUNT + LARGE_COUNT];
    for (u32 key = 0; key < SMALL_COUNT; key++) {
        put(key, lengths[key] = SMALL);
        settle();
    }
    for (u32 key = 0; key < SMALL_COUNT; key++) {
        if (key % 16 != 0) {
            map_delete(TABLE, BIG_ENDIAN_U32(key));
            lengths[key] = 0;
        }
    }
    settle();
    size_t size_before = memory_size;
    for (u32 key = SMALL_COUNT; key < COUNT(lengths); key++) {
        put(key, lengths[key] = MAX_VALUE);
        settle();
    }
    CHECK(memory_size <= size_before + 16 * MIB);
    check_map(lengths, COUNT(lengths));
}

int main(void) {
    for (size_t index = 0; index < sizeof pattern; index++) {
        pattern[index] = (u8)below(256);
    }
    churn_matches_a_model_in_flat_memory();
    gaps_that_fit_nothing_are_closed();
}
