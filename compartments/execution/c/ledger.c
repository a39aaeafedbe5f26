#include "ledger.h"

#include "key.h"
#include "tables.h"

enum { LEAF_PREFIX, NODE_PREFIX };

void load_frontier(Frontier *frontier) {
    const Entry *entry = map_get(TABLE_LEDGER, NO_BYTES);
    frontier->size = frontier->count = 0;
    if (entry) {
        Reader reader = read_entry(entry);
        READ(&reader, frontier->size);
        READ(&reader, frontier->count);
        ensure(frontier->count == (u32)__builtin_popcountll(frontier->size));
        read_into(&reader, frontier->peaks, frontier->count * sizeof(Digest));
        ensure(is_decoded(&reader));
    }
}

void put_frontier(const Frontier *frontier) {
    Bytes peaks = bytes_before(VIEW(frontier->peaks), frontier->count * sizeof(Digest));
    map_put(TABLE_LEDGER, NO_BYTES, PARTS(U64(frontier->size), U32(frontier->count), peaks));
}

static Digest join(Digest left, Digest right) {
    return HASH(U8(NODE_PREFIX), VIEW(left), VIEW(right));
}

Digest ledger_root(const Frontier *frontier) {
    if (frontier->count == 0) {
        return HASH(NO_BYTES);
    }
    Digest root = frontier->peaks[frontier->count - 1];
    for (u32 index = frontier->count - 1; index > 0; index--) {
        root = join(frontier->peaks[index - 1], root);
    }
    return root;
}

Secret salt_seed_of(Digest request) {
    return HMAC(keys->salt, VIEW(request));
}

void leaf_clear(Leaf *leaf) {
    leaf->commitments.length = 0;
    list_clear(&leaf->publications);
}

// Salted, since leaves are public and hosts could test guesses (R9).
void leaf_commit(Leaf *leaf, Secret salt_seed, Bytes signer, Bytes operation, Bytes outcome) {
    u32 position = (u32)(leaf->commitments.length / sizeof(Digest));
    Digest salt = HASH(TEXT("splitbft salt"), VIEW(salt_seed), U32(position));
    Digest commitment = HASH(TEXT("splitbft operation"), VIEW(salt), U32((u32)signer.length),
                             signer, operation, outcome);
    write_raw(&leaf->commitments, VIEW(commitment));
}

void leaf_publish(Leaf *leaf, Bytes application, Bytes bytes) {
    write_bytes(&leaf->publications.items, application);
    write_bytes(&leaf->publications.items, bytes);
    leaf->publications.count++;
}

void ledger_add(Frontier *frontier, Leaf *leaf, u64 height, u64 stamp, List *leaves) {
    static Buffer encoded;
    Digest operations = HASH(TEXT("splitbft operations"), buffer_bytes(&leaf->commitments));
    buffer_set(&encoded, PARTS(U16(VERSION), U64(height), U64(stamp), VIEW(operations)));
    write_list(&encoded, &leaf->publications);
    write_bytes(&leaves->items, buffer_bytes(&encoded));
    leaves->count++;
    leaf_clear(leaf);

    Digest peak = HASH(U8(LEAF_PREFIX), buffer_bytes(&encoded));
    for (u64 bits = frontier->size; bits & 1; bits >>= 1) {
        peak = join(frontier->peaks[--frontier->count], peak);
    }
    frontier->peaks[frontier->count++] = peak;
    frontier->size++;
}
