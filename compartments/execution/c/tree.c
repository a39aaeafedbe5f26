#include "tree.h"

#include "memory.h"

enum {
    HINTS_PER_GROUP = 4,
    // An application's key follows its number, and tends to begin with a byte for its kind. Each
    // kind is used in its own places, so that byte picks the finger.
    KIND_OFFSET = sizeof(u32),
};

static Node *least_of(Node *node) {
    return node->height > 0 ? ((Page *)node)->least : node;
}

static Bytes name_at(const Page *page, u32 index) {
    return item_name(least_of(page->children[index]));
}

static Bytes prefix_of(const Page *page) {
    return (Bytes){page->prefix, page->shared};
}

// By address, since a node that has moved can't be read there.
static u32 index_in(const Page *page, uintptr_t child) {
    u32 index = 0;
    while ((uintptr_t)page->children[index] != child) {
        ensure(++index < page->count);
    }
    return index;
}

static u32 index_of(const Node *node) {
    return index_in(node->parent, (uintptr_t)node);
}

// The item nearest to the gap before a page's child.
static Node *beside(const Page *page, u32 gap, Side side) {
    while (gap == (side == AFTER ? page->count : 0)) {
        if (!page->node.parent) {
            return NULL;
        }
        gap = index_of(&page->node) + (side == AFTER);
        page = page->node.parent;
    }
    if (side == AFTER) {
        return least_of(page->children[gap]);
    }
    Node *node = page->children[gap - 1];
    while (node->height > 0) {
        node = ((Page *)node)->children[((Page *)node)->count - 1];
    }
    return node;
}

// A short name is padded with zeros, so a lesser hint always means a lesser name.
static u64 hint_at(const Page *page, Bytes name) {
    size_t left = bytes_after(name, page->shared).length;
    if (left >= sizeof(u64)) {
        return __builtin_bswap64(word_at(name, page->shared));
    }
    if (left > 0 && name.length >= sizeof(u64)) {
        u64 last = __builtin_bswap64(word_at(name, name.length - sizeof(u64)));
        return last << 8 * (sizeof(u64) - left);
    }
    u64 hint = 0;
    for (size_t index = 0; index < left; index++) {
        hint |= (u64)name.data[page->shared + index] << (56 - 8 * index);
    }
    return hint;
}

// It neither branches nor waits for one group's memory before it asks for the next.
static u32 count_lesser_hints(const Page *page, u64 hint) {
    u32 group = 0, within = 0;
    for (u32 last = HINTS_PER_GROUP - 1; last < MAX_CHILDREN - 1; last += HINTS_PER_GROUP) {
        group += page->hints[last] < hint;
    }
    for (u32 index = 0; index < HINTS_PER_GROUP; index++) {
        within += page->hints[group * HINTS_PER_GROUP + index] < hint;
    }
    return group * HINTS_PER_GROUP + within;
}

// Moves a place to the name among its page's children. Returns whether that is a child, or a gap.
static bool search(Place *place, Bytes name) {
    const Page *page = place->page;
    int order = bytes_compare(bytes_before(name, page->shared), prefix_of(page));
    if (order != 0) {
        place->index = order < 0 ? 0 : page->count;
        return false;
    }
    u64 hint = hint_at(page, name);
    u32 low = count_lesser_hints(page, hint), high = low;
    if (low < page->count && page->hints[low] == hint) {
        high = hint < UINT64_MAX ? count_lesser_hints(page, hint + 1) : page->count;
    }
    while (low < high) {
        u32 middle = (low + high) / 2;
        order = bytes_compare(bytes_after(name, page->shared),
                              bytes_after(name_at(page, middle), page->shared));
        if (order == 0) {
            place->index = middle;
            return true;
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    place->index = low;
    return false;
}

static bool is_named(Place place, Bytes name) {
    const Page *page = place.page;
    return page->node.height == 1 && place.index < page->count && name.length >= page->shared &&
           page->hints[place.index] == hint_at(page, name) &&
           bytes_equal(name, item_name(page->children[place.index]));
}

// Whether a name that `search` put at this gap can lie only under the gap's page.
static bool is_under(Place gap, Bytes name, bool was_at_end) {
    if (!gap.page->node.parent || (gap.index > 0 && gap.index < gap.page->count)) {
        return true;
    }
    // Reading the next leaf pays only where names are being appended.
    if (gap.index > 0 && gap.page->node.height == 1 && was_at_end) {
        const Node *next = beside(gap.page, gap.index, AFTER);
        return !next || bytes_compare(name, item_name(next)) < 0;
    }
    return false;
}

// As `search`, among all the items. It climbs from the finger only as far as it must.
static bool seek(Place *finger, Bytes name) {
    if (is_named(*finger, name)) {
        return true;
    }
    bool was_at_end = finger->index + 1 >= finger->page->count;
    for (bool is_climbing = true;;) {
        Page *page = finger->page;
        bool is_found = search(finger, name);
        is_climbing = is_climbing && !is_found && !is_under(*finger, name, was_at_end);
        if (is_climbing) {
            finger->page = page->node.parent;
        } else if (page->node.height > 1) {
            finger->page = (Page *)page->children[finger->index - (!is_found && finger->index > 0)];
        } else {
            return is_found;
        }
    }
}

// The tree must not be empty.
static Place *finger_for(Tree *tree, Bytes name) {
    u8 kind = name.length > KIND_OFFSET ? name.data[KIND_OFFSET] : 0;
    Place *finger = &tree->fingers[kind % COUNT(tree->fingers)];
    if (!finger->page) {
        finger->page = tree->root;
    }
    return finger;
}

// For a page that is no longer at this address.
static void lift_fingers(Tree *tree, uintptr_t page) {
    for (size_t index = 0; index < COUNT(tree->fingers); index++) {
        if ((uintptr_t)tree->fingers[index].page == page) {
            tree->fingers[index].page = NULL;
        }
    }
}

static void release_page(Page *page) {
    lift_fingers(page->tree, (uintptr_t)page);
    release(page);
}

static void make_hints(Page *page) {
    page->least = least_of(page->children[0]);
    // Cut first: a faulty import can hold a name of many megabytes, and split its page again and
    // again (R4).
    Bytes start = bytes_before(name_at(page, 0), sizeof page->prefix);
    page->shared = (u32)bytes_shared(start, name_at(page, page->count - 1));
    bytes_copy(page->prefix, start);
    for (u32 index = 0; index < MAX_CHILDREN; index++) {
        page->hints[index] = index < page->count ? hint_at(page, name_at(page, index)) : UINT64_MAX;
    }
}

// For a child that is new or goes by another name.
static void rename_child(Page *page, u32 index) {
    Bytes name = name_at(page, index);
    if (bytes_start_with(name, prefix_of(page))) {
        page->hints[index] = hint_at(page, name);
    } else {
        make_hints(page);
    }
    if (index == 0) {
        page->least = least_of(page->children[0]);
        if (page->node.parent) {
            rename_child(page->node.parent, index_of(&page->node));
        }
    }
}

static void fill(Page *page, Node *const *children, u32 count) {
    page->count = count;
    for (u32 index = 0; index < count; index++) {
        page->children[index] = children[index];
        children[index]->parent = page;
    }
    make_hints(page);
}

// Pages are movable, or they would pin the gaps between entries open.
static Page *make_page(Tree *tree, Node *const *children, u32 count) {
    Page *page = allocate_movable(sizeof(Page));
    page->node = (Node){.height = (u8)(children[0]->height + 1)};
    page->tree = tree;
    fill(page, children, count);
    return page;
}

static void add_child(Page *page, u32 index, Node *child);

// Gives a new page all but the first `kept` children.
static Page *split(Page *page, u32 kept) {
    if (!page->node.parent) {
        page->tree->root = make_page(page->tree, &(Node *){&page->node}, 1);
    }
    Page *later = make_page(page->tree, page->children + kept, page->count - kept);
    page->count = kept;
    make_hints(page);
    add_child(page->node.parent, index_of(&page->node) + 1, &later->node);
    return later;
}

static void add_child(Page *page, u32 index, Node *child) {
    if (page->count == MAX_CHILDREN) {
        // Names that come in order would otherwise leave every page half empty.
        u32 kept = index == MAX_CHILDREN ? MAX_CHILDREN - MIN_CHILDREN : MAX_CHILDREN / 2;
        Page *later = split(page, kept);
        if (index > kept) {
            page = later;
            index -= kept;
        }
    }
    for (u32 to = page->count++; to > index; to--) {
        page->hints[to] = page->hints[to - 1];
        page->children[to] = page->children[to - 1];
    }
    page->children[index] = child;
    child->parent = page;
    rename_child(page, index);
}

// Puts an item of the same name, or the same node, where one was.
static void repoint(Page *page, u32 index, Node *node) {
    uintptr_t old = (uintptr_t)page->children[index];
    page->children[index] = node;
    node->parent = page;
    for (; page && (uintptr_t)page->least == old; page = page->node.parent) {
        page->least = node;
    }
}

Node *tree_put(Tree *tree, Node *item) {
    *item = (Node){0};
    if (!tree->root) {
        tree->root = make_page(tree, &item, 1);
        return NULL;
    }
    Place *place = finger_for(tree, item_name(item));
    if (!seek(place, item_name(item))) {
        add_child(place->page, place->index, item);
        return NULL;
    }
    Node *old = place->page->children[place->index];
    repoint(place->page, place->index, item);
    return old;
}

static void remove_child(Page *page, u32 index);

// Joins a child and the one before it, or shares their children evenly if that is too many.
static void even_out(Page *parent, u32 index) {
    Page *earlier = (Page *)parent->children[index - 1], *later = (Page *)parent->children[index];
    Node *children[2 * MAX_CHILDREN];
    u32 count = earlier->count + later->count;
    __builtin_memcpy(children, earlier->children, earlier->count * sizeof(Node *));
    __builtin_memcpy(children + earlier->count, later->children, later->count * sizeof(Node *));
    if (count < MAX_CHILDREN) {
        fill(earlier, children, count);
        remove_child(parent, index);
        release_page(later);
    } else {
        fill(earlier, children, count / 2);
        fill(later, children + count / 2, count - count / 2);
        rename_child(parent, index);
    }
}

static void remove_child(Page *page, u32 index) {
    page->count--;
    for (u32 to = index; to < page->count; to++) {
        page->hints[to] = page->hints[to + 1];
        page->children[to] = page->children[to + 1];
    }
    page->hints[page->count] = UINT64_MAX;
    if (index == 0 && page->count > 0) {
        rename_child(page, 0);
    }
    if (page->node.parent) {
        if (page->count < MIN_CHILDREN) {
            even_out(page->node.parent, (u32)maximum(index_of(&page->node), 1));
        }
    } else if (page->count == 0) {
        page->tree->root = NULL;
        release_page(page);
    } else if (page->count == 1 && page->node.height > 1) {
        page->tree->root = (Page *)page->children[0];
        page->children[0]->parent = NULL;
        release_page(page);
    }
}

void tree_remove(Node *item) {
    remove_child(item->parent, index_of(item));
}

void tree_moved(uintptr_t from, void *to) {
    Node *node = to;
    if (node->parent) {
        repoint(node->parent, index_in(node->parent, from), node);
    }
    if (node->height > 0) {
        Page *page = to;
        lift_fingers(page->tree, from);
        for (u32 index = 0; index < page->count; index++) {
            page->children[index]->parent = page;
        }
        if (!node->parent) {
            page->tree->root = page;
        }
    }
}

// Like all here, it recurses as deep as the tree is high: under 12 for any that fits in memory.
static void release_all(Node *node) {
    for (u32 index = 0; node->height > 0 && index < ((Page *)node)->count; index++) {
        release_all(((Page *)node)->children[index]);
    }
    release(node);
}

void tree_clear(Tree *tree) {
    if (tree->root) {
        release_all(&tree->root->node);
        *tree = (Tree){0};
    }
}

Node *tree_find(Tree *tree, Bytes name) {
    if (!tree->root) {
        return NULL;
    }
    Place *place = finger_for(tree, name);
    return seek(place, name) ? place->page->children[place->index] : NULL;
}

Node *tree_first(const Tree *tree) {
    return tree->root ? tree->root->least : NULL;
}

Node *tree_neighbour(const Node *item, Side side) {
    return beside(item->parent, index_of(item) + (side == AFTER), side);
}

Node *tree_nearest(Tree *tree, Bytes name, Side side) {
    if (!tree->root) {
        return NULL;
    }
    Place *place = finger_for(tree, name);
    seek(place, name);
    return beside(place->page, place->index, side);
}
