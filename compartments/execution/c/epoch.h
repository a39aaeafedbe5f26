// Execution's phases, and the inputs that move it through an epoch and on to the next.
#pragma once

#include "frames.h"

typedef enum { BLANK, IMPORTING, REPLAYING, SERVING, CLOSED } Phase;

typedef struct {
    Phase phase;
    OptionalU64 slot; // The last one run or imported under its own roster.
    // For Replaying, and for an import that leads there (R20).
    Roster predecessor;
    u64 replayed_slot;
} Epoch;

extern Epoch epoch;

// The one set of rules for metering and state that this module follows.
enum { BEHAVIOUR = 1 };

void start_empty(const Roster *genesis);
void serve_from(u64 slot);

Verdict on_provision(Reader *input);
Verdict on_execute(Reader *input, Buffer *output);
Verdict on_read(Reader *input, Buffer *output);
Verdict on_advance(Reader *input);
Verdict on_reopen(Reader *input, Buffer *output);
