// The frontier of the ledger's RFC 9162 Merkle tree, and the leaf that is being made.
#pragma once

#include "crypto.h"

typedef struct {
    u64 size;
    u32 count;
    Digest peaks[64];
} Frontier;

// All zeros is an empty one.
typedef struct {
    Buffer commitments;
    List publications;
} Leaf;

void load_frontier(Frontier *frontier);
void put_frontier(const Frontier *frontier);
Digest ledger_root(const Frontier *frontier);

// What lets a caller open any one operation of its bundle to a third party.
Secret salt_seed_of(Digest request);

void leaf_clear(Leaf *leaf);
void leaf_commit(Leaf *leaf, Secret salt_seed, Bytes signer, Bytes operation, Bytes outcome);
void leaf_publish(Leaf *leaf, Bytes application, Bytes bytes);

// Adds the leaf to the frontier and to `leaves`, and clears it.
void ledger_add(Frontier *frontier, Leaf *leaf, u64 height, u64 stamp, List *leaves);
