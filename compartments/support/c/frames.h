// The loop of a compartment: a Hello, then one Output for each Input.
#pragma once

#include "seat.h"
#include "wasi.h"

typedef enum {
    INPUT_BIND = 1,
    INPUT_ROSTER,
    INPUT_STABLE,
    INPUT_PROPOSE = 16,
    INPUT_PRE_PREPARE,
    INPUT_NEW_VIEW,
    INPUT_PREPARED = 32,
    INPUT_TIMEOUT,
    INPUT_PROVISION = 48,
    INPUT_EXECUTE,
    INPUT_READ,
    INPUT_IMPORT_BEGIN,
    INPUT_IMPORT_RECORD,
    INPUT_ADVANCE,
    INPUT_REOPEN,
} InputTag;

typedef enum {
    OUTPUT_REFUSED,
    OUTPUT_ACCEPTED,
    OUTPUT_BOUND,
    OUTPUT_VOTED,
    OUTPUT_STARTED = 16,
    OUTPUT_VIEW_CHANGE = 32,
    OUTPUT_EXECUTED = 48,
    OUTPUT_ANSWERED,
    OUTPUT_IMPORTED,
} OutputTag;

// Reads an input's fields, and either refuses it or appends its Output. One that passes and
// appends nothing gives Accepted.
typedef Verdict Handler(InputTag tag, Reader *input, Buffer *output);

// Returns when the input ends. It answers Bind itself.
void serve(Handler *handle, PublicKey exchange_key);

// Each compartment defines this, and exports it as `_start`.
void start(void);
