// How a check is written, and how a compartment refuses an input.
#pragma once

#include "bytes.h"

// Returns `otherwise` from the calling function unless the condition holds. `rule` is its name in
// docs/protocol.md. Every check of a rule has this form, so that tools/mutants.py can take out
// each in turn and see that the conformance suite notices.
#define REQUIRE(rule, condition, otherwise) \
    do {                                    \
        if (!(condition)) {                 \
            return otherwise;               \
        }                                   \
    } while (false)

typedef enum {
    MALFORMED,
    NOT_SEATED,
    STALE,
    BAD_SIGNER,
    BAD_VIEW_CHANGE,
    WRONG_VIEW,
    NOT_PRIMARY,
    WRONG_SLOT,
    ALREADY_VOTED,
    WRONG_DIGEST,
    BAD_WRAP,
    UNSUPPORTED,
    WRONG_PHASE,
    BAD_RECORD,
    BAD_REQUEST,
} Refusal;

typedef struct {
    bool passed;
    Refusal refusal;
    u8 culprit; // The seat that BAD_SIGNER or BAD_VIEW_CHANGE names.
} Verdict;

#define PASSED ((Verdict){.passed = true})

static inline Verdict refuse(Refusal refusal) {
    return (Verdict){.refusal = refusal};
}

static inline Verdict blame(Refusal refusal, u8 culprit) {
    return (Verdict){.refusal = refusal, .culprit = culprit};
}
