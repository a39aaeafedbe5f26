// Running the operations of one request.
#pragma once

#include "actions.h"
#include "attempts.h"

// What lets the signer of a bundle open its leaf in the ledger.
typedef struct {
    u64 index;
    Bytes principal;
    Secret salt_seed;
} Ticket;

// Appends the list of their outcomes. With a ticket they are ordered, and each is committed to in
// the work's leaf. Without one they are a Read's.
void run_operations(Work *work, PublicKey signer, Operations operations, const Ticket *ticket,
                    Buffer *outcomes);
