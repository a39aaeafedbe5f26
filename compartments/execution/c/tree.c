#include "tree.h"

static int height(const Node *node) {
    return node ? node->height : 0;
}

static void measure(Node *node) {
    int before = height(node->child[BEFORE]), after = height(node->child[AFTER]);
    node->height = (u8)(1 + (before > after ? before : after));
}

static Side side_of(const Node *parent, uintptr_t child) {
    return (uintptr_t)parent->child[AFTER] == child ? AFTER : BEFORE;
}

// The pointer that holds a child: its parent's, or the root.
static Node **place_of(Tree *tree, Node *parent, uintptr_t child) {
    return parent ? &parent->child[side_of(parent, child)] : &tree->root;
}

static void attach(Node **place, Node *parent, Node *child) {
    *place = child;
    if (child) {
        child->parent = parent;
    }
}

// Rotates a node above its parent.
static Node *lift(Tree *tree, Node *node) {
    Node *parent = node->parent;
    Side side = side_of(parent, (uintptr_t)node);
    attach(place_of(tree, parent->parent, (uintptr_t)parent), parent->parent, node);
    attach(&parent->child[side], parent, node->child[!side]);
    attach(&node->child[!side], node, parent);
    measure(parent);
    measure(node);
    return node;
}

static void rebalance(Tree *tree, Node *node) {
    for (; node; node = node->parent) {
        u8 old_height = node->height;
        int lean = height(node->child[AFTER]) - height(node->child[BEFORE]);
        if (lean < -1 || lean > 1) {
            Side side = lean > 0 ? AFTER : BEFORE;
            Node *heavy = node->child[side];
            if (height(heavy->child[!side]) > height(heavy->child[side])) {
                heavy = lift(tree, heavy->child[!side]);
            }
            node = lift(tree, heavy);
        } else {
            measure(node);
        }
        if (node->height == old_height) {
            return;
        }
    }
}

static Node *furthest(Node *node, Side side) {
    while (node && node->child[side]) {
        node = node->child[side];
    }
    return node;
}

void tree_link(Tree *tree, Node *parent, Side side, Node *node) {
    *node = (Node){.height = 1};
    attach(parent ? &parent->child[side] : &tree->root, parent, node);
    rebalance(tree, parent);
}

void tree_unlink(Tree *tree, Node *node) {
    if (node->child[BEFORE] && node->child[AFTER]) {
        Node *successor = furthest(node->child[AFTER], BEFORE);
        tree_unlink(tree, successor);
        tree_replace(tree, node, successor);
        return;
    }
    Node *only_child = node->child[BEFORE] ? node->child[BEFORE] : node->child[AFTER];
    attach(place_of(tree, node->parent, (uintptr_t)node), node->parent, only_child);
    rebalance(tree, node->parent);
}

void tree_replace(Tree *tree, const Node *old, Node *node) {
    *node = *old;
    tree_moved(tree, (uintptr_t)old, node);
}

void tree_moved(Tree *tree, uintptr_t from, Node *node) {
    *place_of(tree, node->parent, from) = node;
    attach(&node->child[BEFORE], node, node->child[BEFORE]);
    attach(&node->child[AFTER], node, node->child[AFTER]);
}

// It recurses as deep as the tree is high, which is under 48 for any that fits in memory.
static void drop_all(Node *node, void (*drop)(void *)) {
    if (node) {
        drop_all(node->child[BEFORE], drop);
        drop_all(node->child[AFTER], drop);
        drop(node);
    }
}

void tree_clear(Tree *tree, void (*drop)(void *)) {
    drop_all(tree->root, drop);
    tree->root = NULL;
}

Node *tree_end(const Tree *tree, Side side) {
    return furthest(tree->root, side);
}

Node *tree_neighbour(const Node *node, Side side) {
    if (node->child[side]) {
        return furthest(node->child[side], !side);
    }
    while (node->parent && node->parent->child[side] == node) {
        node = node->parent;
    }
    return node->parent;
}
