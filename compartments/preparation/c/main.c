// Preparation: at most one Prepare for each view and slot.
#include "frames.h"
#include "new_view.h"

static struct {
    u64 view;
    u64 stable;
    u64 top; // The view's start decided every slot up to here.
    // Slot s is at s % MAX_WINDOW once it has a vote. Two slots in one window never share a
    // place, so a vote that the window has left behind needs no forgetting.
    u64 voted[MAX_WINDOW];
} state;

static Verdict on_roster(Reader *input) {
    Verdict seated = seat_on_roster(input);
    if (seated.passed) {
        __builtin_memset(&state, 0, sizeof state);
    }
    return seated;
}

static Verdict on_stable(Reader *input) {
    Certificate certificate = read_certificate(input);
    ADMIT(input);
    Verdict stable = check_stable(state.stable, &certificate);
    REQUIRE(R9, stable.passed, stable);
    state.stable = certificate.claim.slot;
    return PASSED;
}

static Verdict check_open(Claim claim) {
    REQUIRE(R5, claim.view == state.view, refuse(WRONG_VIEW));
    REQUIRE(R8, claim.slot > state.top, refuse(WRONG_SLOT));
    REQUIRE(R5, is_in_window(&seat->roster, state.stable, claim.slot), refuse(WRONG_SLOT));
    REQUIRE(R5, state.voted[claim.slot % MAX_WINDOW] != claim.slot, refuse(ALREADY_VOTED));
    return PASSED;
}

static Verdict vote(Claim claim, Buffer *output) {
    state.voted[claim.slot % MAX_WINDOW] = claim.slot;
    write_u8(output, OUTPUT_VOTED);
    write_own_vote(output, PREPARE, claim);
    return PASSED;
}

static Verdict on_propose(Reader *input, Buffer *output) {
    Claim claim;
    READ(input, claim);
    ADMIT(input);
    Verdict open = check_open(claim);
    REQUIRE(R5, open.passed, open);
    REQUIRE(R5, seat->index == primary(&seat->roster, claim.view), refuse(NOT_PRIMARY));
    return vote(claim, output);
}

static Verdict on_pre_prepare(Reader *input, Buffer *output) {
    Claim claim;
    Signer signer;
    READ(input, claim);
    READ(input, signer);
    ADMIT(input);
    Verdict open = check_open(claim);
    REQUIRE(R5, open.passed, open);
    REQUIRE(R5, signer.seat == primary(&seat->roster, claim.view), refuse(NOT_PRIMARY));
    Verdict proposal = check_vote(&seat->roster, PREPARE, claim, &signer);
    REQUIRE(R5, proposal.passed, proposal);
    return vote(claim, output);
}

static Verdict on_new_view(Reader *input, Buffer *output) {
    NewView new_view;
    read_new_view(input, &new_view);
    ADMIT(input);
    ViewStart view_start;
    Verdict started = start_view(&new_view, state.view, &view_start);
    if (!started.passed) {
        return started;
    }
    state.view = view_start.view;
    state.stable = maximum(state.stable, view_start.base);
    state.top = view_start.top;
    __builtin_memset(state.voted, 0, sizeof state.voted);

    u64 votes = state.top > state.stable ? state.top - state.stable : 0;
    write_parts(output, PARTS(U8(OUTPUT_STARTED), U64(state.top), U32((u32)votes)));
    for (u64 before = state.stable; before < state.top; before++) {
        Claim claim = {state.view, before + 1, view_start.digests[before - view_start.base]};
        write_own_vote(output, PREPARE, claim);
    }
    return PASSED;
}

static Verdict handle(InputTag tag, Reader *input, Buffer *output) {
    switch (tag) {
    case INPUT_ROSTER:
        return on_roster(input);
    case INPUT_STABLE:
        return on_stable(input);
    case INPUT_PROPOSE:
        return on_propose(input, output);
    case INPUT_PRE_PREPARE:
        return on_pre_prepare(input, output);
    case INPUT_NEW_VIEW:
        return on_new_view(input, output);
    default:
        return refuse(MALFORMED);
    }
}

EXPORT("_start") void start(void) {
    seat_boot(PREPARATION);
    serve(handle, (PublicKey){0});
}
