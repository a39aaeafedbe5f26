// A batch of requests, and what running one does to the state.
#pragma once

#include "attempts.h"

enum { MAX_REQUESTS = 256 };

// Borrows from the frame.
typedef struct {
    u64 stamp;
    u32 count;
    Bytes requests[MAX_REQUESTS];
    Digest digests[MAX_REQUESTS]; // Set by `digest_batch`.
} Batch;

bool read_batch(Reader *reader, Batch *batch);
Digest digest_batch(Batch *batch);
Work *run_batch(const Batch *batch, const Roster *roster, u64 height, u64 slot);
