// How an operation ended.
#pragma once

#include "encoding.h"

typedef enum {
    DONE,
    REFUSED,
    DEFERRED,
    NO_SUCH_APPLICATION,
    OVER_QUOTA,
    TOO_LARGE,
    FAILED,
    DENIED,
    INVALID,
    BAD_MODULE,
    OUTCOME_KINDS,
} OutcomeKind;

typedef enum {
    MISUSE,
    TRAP,
    OUT_OF_FUEL,
    STACK_OVERFLOW,
    OUT_OF_MEMORY,
    BAD_POINTER,
    CALL_CYCLE,
    CALLS_TOO_DEEP,
    CALL_DENIED,
} Fault;

typedef enum {
    NOT_READ_ONLY,
    BAD_NAME,
    BAD_KEY,
    NAME_TAKEN,
    KEY_TAKEN,
    NO_SUCH_PRINCIPAL,
    NO_SUCH_GRANT,
    RESERVED,
    TOO_MANY_APPLICATIONS,
    TOO_MANY_PRINCIPALS,
    TOO_MANY_GRANTS,
    IDEMPOTENCY_KEY_REUSED,
    TOO_MANY_IDEMPOTENCY_KEYS,
} Mistake;

typedef struct {
    OutcomeKind kind;
    u8 detail;    // The Fault, the Mistake, or the runner's reason for refusing a module.
    Bytes output; // Of DONE and REFUSED. It is borrowed, and good until the next operation.
} Outcome;

static inline Outcome outcome_of(OutcomeKind kind) {
    return (Outcome){kind, 0, NO_BYTES};
}

static inline Outcome done(Bytes output) {
    return (Outcome){DONE, 0, output};
}

static inline Outcome failed(Fault fault) {
    return (Outcome){FAILED, fault, NO_BYTES};
}

static inline Outcome invalid(Mistake mistake) {
    return (Outcome){INVALID, mistake, NO_BYTES};
}

bool has_output(Outcome outcome);
Outcome read_outcome(Reader *reader);
void write_outcome(Buffer *buffer, Outcome outcome);
