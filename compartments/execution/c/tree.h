// An AVL tree whose nodes lie inside their items. It keeps the balance; its user knows the order.
#pragma once

#include "bytes.h"

typedef enum { BEFORE, AFTER } Side;

typedef struct Node {
    struct Node *child[2], *parent;
    u8 height;
} Node;

typedef struct {
    Node *root;
} Tree;

// Hangs a node where `parent` has no child, or at the root of an empty tree.
void tree_link(Tree *tree, Node *parent, Side side, Node *node);
void tree_unlink(Tree *tree, Node *node);
void tree_replace(Tree *tree, const Node *old, Node *node);

// Mends the pointers to a node whose bytes were moved here.
void tree_moved(Tree *tree, uintptr_t from, Node *node);

// Empties the tree, and passes each node to `drop`.
void tree_clear(Tree *tree, void (*drop)(void *));

// The first or last node. These two give null if there is none.
Node *tree_end(const Tree *tree, Side side);
Node *tree_neighbour(const Node *node, Side side);
