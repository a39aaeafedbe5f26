// Signed claims, and quorums of them.
#pragma once

#include "roster.h"
#include "rules.h"

typedef enum { PREPARE, COMMIT, CHECKPOINT, VIEW_CHANGE, BINDING } VoteKind;

typedef struct {
    u64 view, slot;
    Digest digest;
} Claim;

typedef struct {
    u8 seat;
    Signature signature;
} Signer;

_Static_assert(sizeof(Claim) == 48 && sizeof(Signer) == 65, "each is its own encoding");

// Borrows from the frame.
typedef struct {
    const Signer *each;
    u32 count;
} Signers;

typedef struct {
    Claim claim;
    Signers signers;
} Certificate;

Signers read_signers(Reader *reader);
Certificate read_certificate(Reader *reader);
void write_certificate(Buffer *buffer, const Certificate *certificate);

// What a seat signs, so that its vote fits no other role, place or cluster (R2).
#define STATEMENT(kind, roster_hash, seat, claim) \
    PARTS(TEXT("splitbft"), U16(VERSION), U8(kind), VIEW(roster_hash), U8(seat), VIEW(claim))

// Exactly `needed` signers, in strictly rising order, so that none counts twice.
bool is_quorum(Signers signers, u32 needed);

Verdict check_vote(const Roster *roster, VoteKind kind, Claim claim, const Signer *signer);
Verdict check_certificate(const Roster *roster, VoteKind kind, const Certificate *certificate);

// What a Confirmation signs to leave its view. `lists` is its checkpoint and prepared
// certificates, as they are encoded: signing them whole stops a host from stripping any (R8).
Claim view_change_claim(u64 view, u64 base, Bytes lists);

Digest batch_digest(u64 stamp, const Digest *requests, u32 count);
