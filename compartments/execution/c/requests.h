// What clients send: Opens and Bundles in a batch, and Reads outside one.
#pragma once

#include "attempts.h"
#include "rules.h"

enum { MAX_REQUEST = 2 * MIB };

Digest request_digest(Bytes request);

// Runs the batch's request at this index, and adds its answer to the work unless it is skipped.
void order_request(Work *work, u32 index, Bytes request, Digest digest);

// Appends the Answer, unless it refuses.
Verdict answer_read(Work *work, Bytes request, Buffer *output);
