// Computing where a view starts, from a quorum of ViewChanges (R8).
#pragma once

#include "seat.h"

// Borrows from the frame.
typedef struct {
    u64 view;
    bool has_checkpoint;
    Certificate checkpoint;
    u32 prepared_count;
    Reader prepared;
    Bytes lists; // The checkpoint and the prepared certificates, as they were signed.
    Signer signer;
} ViewChange;

// A longer list decodes, but only its count and its first ViewChanges are kept.
typedef struct {
    u32 count;
    ViewChange view_changes[MAX_MEMBERS];
} NewView;

typedef struct {
    u64 view;
    u64 base; // The highest checkpoint.
    u64 top;
    // For the slots from `base` + 1 to `top`: what any earlier view may have committed there.
    Digest digests[MAX_WINDOW];
} ViewStart;

void read_new_view(Reader *reader, NewView *new_view);

// Checks a NewView for a view above `current`, and fills in its start.
Verdict start_view(const NewView *new_view, u64 current, ViewStart *start);
