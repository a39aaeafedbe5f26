#include "new_view.h"

// The votes already verified for a slot, which usually appear again in the other ViewChanges.
typedef struct {
    Claim claim;
    const Signer *signers[MAX_MEMBERS];
} Verified;

// It points into the frame, so each NewView starts by emptying it.
static Verified verified[MAX_WINDOW];

static ViewChange read_view_change(Reader *reader) {
    ViewChange change = {.view = read_u64(reader)};
    Reader lists = *reader;
    change.has_checkpoint = read_bool(reader);
    if (change.has_checkpoint) {
        change.checkpoint = read_certificate(reader);
    }
    change.prepared_count = read_u32(reader);
    change.prepared = *reader;
    for (u32 index = 0; index < change.prepared_count && !reader->failed; index++) {
        read_certificate(reader);
    }
    change.lists = read_since(reader, lists);
    READ(reader, change.signer);
    return change;
}

void read_new_view(Reader *reader, NewView *new_view) {
    *new_view = (NewView){.count = read_u32(reader)};
    for (u32 index = 0; index < new_view->count && !reader->failed; index++) {
        ViewChange change = read_view_change(reader);
        if (index < MAX_MEMBERS) {
            new_view->view_changes[index] = change;
        }
    }
}

static u64 base_of(const ViewChange *change) {
    return change->has_checkpoint ? change->checkpoint.claim.slot : 0;
}

static bool is_prepare(Claim claim, const Signer *signer) {
    Verified *known = &verified[claim.slot % MAX_WINDOW];
    if (!SAME(known->claim, claim)) {
        *known = (Verified){.claim = claim};
    }
    const Signer **seen = &known->signers[signer->seat % MAX_MEMBERS];
    if (!*seen || !SAME(**seen, *signer)) {
        REQUIRE(R8, check_vote(&seat->roster, PREPARE, claim, signer).passed, false);
        *seen = signer;
    }
    return true;
}

static bool is_prepared(const Certificate *certificate) {
    REQUIRE(R1, is_quorum(certificate->signers, quorum(&seat->roster)), false);
    for (u32 index = 0; index < certificate->signers.count; index++) {
        if (!is_prepare(certificate->claim, &certificate->signers.each[index])) {
            return false;
        }
    }
    return true;
}

static bool is_valid(const ViewChange *change, u64 view) {
    const Roster *roster = &seat->roster;
    u64 base = base_of(change);
    Claim claim = view_change_claim(change->view, base, change->lists);
    REQUIRE(R8, change->view == view, false);
    REQUIRE(R8, check_vote(roster, VIEW_CHANGE, claim, &change->signer).passed, false);
    if (change->has_checkpoint) {
        REQUIRE(R9, check_certificate(roster, CHECKPOINT, &change->checkpoint).passed, false);
    }
    Reader prepared = change->prepared;
    u64 previous = 0;
    for (u32 index = 0; index < change->prepared_count; index++) {
        Certificate certificate = read_certificate(&prepared);
        REQUIRE(R8, certificate.claim.slot > previous, false);
        REQUIRE(R8, is_in_window(roster, base, certificate.claim.slot), false);
        REQUIRE(R8, certificate.claim.view < view, false);
        REQUIRE(R8, is_prepared(&certificate), false);
        previous = certificate.claim.slot;
    }
    return true;
}

static bool outranks(Claim claim, OptionalU64 best_view) {
    REQUIRE(R8, !best_view.present || claim.view > best_view.value, false);
    return true;
}

// Gives each slot the digest of its highest view, and the no-op's if nothing was prepared there.
static void choose_digests(const NewView *new_view, ViewStart *start) {
    OptionalU64 best_views[MAX_WINDOW] = {0};
    Digest no_op = batch_digest(0, NULL, 0);
    for (size_t offset = 0; offset < MAX_WINDOW; offset++) {
        start->digests[offset] = no_op;
    }
    start->top = start->base;
    for (u32 index = 0; index < new_view->count; index++) {
        const ViewChange *change = &new_view->view_changes[index];
        Reader prepared = change->prepared;
        for (u32 left = change->prepared_count; left > 0; left--) {
            Claim claim = read_certificate(&prepared).claim;
            if (claim.slot <= start->base) {
                continue;
            }
            u64 offset = claim.slot - start->base - 1;
            ensure(offset < MAX_WINDOW);
            if (outranks(claim, best_views[offset])) {
                best_views[offset] = (OptionalU64){true, claim.view};
                start->digests[offset] = claim.digest;
            }
            start->top = maximum(start->top, claim.slot);
        }
    }
}

Verdict start_view(const NewView *new_view, u64 current, ViewStart *start) {
    const ViewChange *changes = new_view->view_changes;
    REQUIRE(R1, new_view->count == quorum(&seat->roster), refuse(MALFORMED));
    for (u32 index = 1; index < new_view->count; index++) {
        REQUIRE(R1, changes[index - 1].signer.seat < changes[index].signer.seat, refuse(MALFORMED));
    }
    start->view = changes[0].view;
    REQUIRE(R5, start->view > current, refuse(WRONG_VIEW));

    __builtin_memset(verified, 0, sizeof verified);
    start->base = 0;
    for (u32 index = 0; index < new_view->count; index++) {
        const ViewChange *change = &changes[index];
        REQUIRE(R8, is_valid(change, start->view), blame(BAD_VIEW_CHANGE, change->signer.seat));
        start->base = maximum(start->base, base_of(change));
    }
    choose_digests(new_view, start);
    return PASSED;
}
