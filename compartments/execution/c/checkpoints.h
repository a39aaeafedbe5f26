// What Executions sign about their state, and a quorum's word for it (R9).
#pragma once

#include "ledger.h"
#include "records.h"
#include "votes.h"

// A certified Checkpoint. The certificate borrows from the frame.
typedef struct {
    Digest digest;
    Link base, head;
    OptionalDigest next;
    Certificate certificate;
} Snapshot;

// Appends the Checkpoint of the state as it is, and this seat's vote for it.
void write_signed_checkpoint(Buffer *output, u64 slot, const Frontier *ledger, OptionalDigest next);

Snapshot read_snapshot(Reader *reader);

// `next` is the roster that it must name, or null if it must name none.
Verdict check_snapshot(const Snapshot *snapshot, const Roster *signers, const Roster *next);
