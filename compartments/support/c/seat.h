// This keep's signing key, and its place in a roster.
#pragma once

#include "votes.h"

typedef struct {
    Compartment compartment;
    SigningKey key;
    bool is_taken;
    u8 index;
    Roster roster;
} Seat;

extern const Seat *const seat;

// Draws the seed, makes the signing key from it, and returns it. Nothing stores either, so a
// restarted or cloned keep is a stranger (R16).
Secret seat_boot(Compartment compartment);

// Whether this keep may take a seat in the roster, and which.
Verdict seat_find(const Roster *roster, u8 *index);
void seat_take(const Roster *roster, u8 index);

// The Roster input of Preparation and Confirmation.
Verdict seat_on_roster(Reader *input);

Verdict seat_admit(const Reader *input);

// Returns a refusal unless the input, whose fields have all been read, decoded and found the keep
// seated. These two checks come before all others.
#define ADMIT(input)                           \
    do {                                       \
        Verdict admission = seat_admit(input); \
        if (!admission.passed) {               \
            return admission;                  \
        }                                      \
    } while (false)

// Whether a Stable input may move a window that starts at `stable`.
Verdict check_stable(u64 stable, const Certificate *certificate);

Signer seat_sign(VoteKind kind, Claim claim);
Signature seat_bind(Digest digest);
void write_own_vote(Buffer *buffer, VoteKind kind, Claim claim);
