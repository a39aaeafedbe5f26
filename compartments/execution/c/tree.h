// A B+ tree of items, in the order of their names.
//
// A search is slow for each piece of memory that it reads, so a page has a hint at each child's
// name, and only equal hints send it to the names themselves.
#pragma once

#include "bytes.h"

// With pages a quarter full, an entry still takes less memory than the quota counts for it.
enum { MAX_CHILDREN = 32, MIN_CHILDREN = MAX_CHILDREN / 4 };

typedef enum { BEFORE, AFTER } Side;

typedef struct Page Page;

// How an item or a page begins.
typedef struct {
    Page *parent;
    u8 height; // 0 for an item.
} Node;

// A child of a page, or the gap before it.
typedef struct {
    Page *page;
    u32 index;
} Place;

// All zeros is an empty one.
typedef struct {
    Page *root;
    Place fingers[32]; // Where searches ended. Between them, each page is null or a leaf.
} Tree;

// A page goes by the name of the least item under it.
struct Page {
    Node node;
    Tree *tree;
    Node *least;
    u32 count;
    u32 shared;              // All its children's names agree in this many first bytes.
    u8 prefix[40];           // A copy of those.
    u64 hints[MAX_CHILDREN]; // The eight bytes after them. Unused ones are UINT64_MAX.
    Node *children[MAX_CHILDREN];
};

// The tree's user defines this.
Bytes item_name(const Node *item);

// Returns any item that had the same name, which is then out of the tree.
Node *tree_put(Tree *tree, Node *item);
void tree_remove(Node *item);

// Mends the pointers to an item or a page whose bytes were moved.
void tree_moved(uintptr_t from, void *to);

// Empties the tree, and releases its items.
void tree_clear(Tree *tree);

// These four give null if there is no such item.
Node *tree_find(Tree *tree, Bytes name);
Node *tree_first(const Tree *tree);
Node *tree_neighbour(const Node *item, Side side);
// The first item from `name` on, or the last before it.
Node *tree_nearest(Tree *tree, Bytes name, Side side);
