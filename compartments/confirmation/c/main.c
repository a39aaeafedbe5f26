// Confirmation: a Commit for each quorum of Prepares, and a memory of them for the next view.
#include "frames.h"

// A certificate that outlives its frame. Its slot is 0 while there is none.
typedef struct {
    Claim claim;
    u32 count;
    Signer signers[MAX_MEMBERS];
} Kept;

static struct {
    u64 view;
    Kept checkpoint;
    // Slot s is at s % MAX_WINDOW. Two slots in one window never share a place, and a certificate
    // that the window has left behind is never looked for, so nothing needs dropping.
    Kept prepared[MAX_WINDOW];
} state;

static void keep(Kept *kept, const Certificate *certificate) {
    ensure(certificate->signers.count <= MAX_MEMBERS);
    kept->claim = certificate->claim;
    kept->count = certificate->signers.count;
    __builtin_memcpy(kept->signers, certificate->signers.each, kept->count * sizeof(Signer));
}

static void write_kept(Buffer *output, const Kept *kept) {
    write_certificate(output, &(Certificate){kept->claim, {kept->signers, kept->count}});
}

static u64 stable(void) {
    return state.checkpoint.claim.slot;
}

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
    Verdict checked = check_stable(stable(), &certificate);
    REQUIRE(R9, checked.passed, checked);
    keep(&state.checkpoint, &certificate);
    return PASSED;
}

static Verdict on_prepared(Reader *input, Buffer *output) {
    Certificate certificate = read_certificate(input);
    ADMIT(input);
    Claim claim = certificate.claim;
    Kept *kept = &state.prepared[claim.slot % MAX_WINDOW];
    bool is_new = kept->claim.slot != claim.slot || kept->claim.view < claim.view;
    // A commit below an announced view would be missing from the ViewChange that announced it.
    REQUIRE(R6, claim.view >= state.view, refuse(WRONG_VIEW));
    REQUIRE(R6, is_in_window(&seat->roster, stable(), claim.slot), refuse(WRONG_SLOT));
    REQUIRE(R6, is_new, refuse(ALREADY_VOTED));
    Verdict prepared = check_certificate(&seat->roster, PREPARE, &certificate);
    REQUIRE(R6, prepared.passed, prepared);

    state.view = claim.view;
    keep(kept, &certificate);
    write_u8(output, OUTPUT_VOTED);
    write_own_vote(output, COMMIT, claim);
    return PASSED;
}

static void write_prepared(Buffer *output) {
    size_t count_offset = output->length;
    u32 count = 0;
    write_u32(output, count);
    u64 last = saturating_add(stable(), MAX_WINDOW);
    for (u64 before = stable(); before < last; before++) {
        const Kept *kept = &state.prepared[(before + 1) % MAX_WINDOW];
        if (kept->claim.slot == before + 1) {
            write_kept(output, kept);
            count++;
        }
    }
    buffer_patch_u32(output, count_offset, count);
}

static Verdict on_timeout(Reader *input, Buffer *output) {
    u64 view = read_u64(input);
    ADMIT(input);
    REQUIRE(R6, view == state.view, refuse(WRONG_VIEW));
    REQUIRE(R6, view != UINT64_MAX, refuse(WRONG_VIEW));
    state.view++;

    write_parts(output, PARTS(U8(OUTPUT_VIEW_CHANGE), U64(state.view)));
    size_t lists_offset = output->length;
    write_u8(output, stable() > 0);
    if (stable() > 0) {
        write_kept(output, &state.checkpoint);
    }
    write_prepared(output);
    Bytes lists = bytes_after(buffer_bytes(output), lists_offset);
    Signer signer = seat_sign(VIEW_CHANGE, view_change_claim(state.view, stable(), lists));
    write_raw(output, VIEW(signer));
    return PASSED;
}

static Verdict handle(InputTag tag, Reader *input, Buffer *output) {
    switch (tag) {
    case INPUT_ROSTER:
        return on_roster(input);
    case INPUT_STABLE:
        return on_stable(input);
    case INPUT_PREPARED:
        return on_prepared(input, output);
    case INPUT_TIMEOUT:
        return on_timeout(input, output);
    default:
        return refuse(MALFORMED);
    }
}

EXPORT("_start") void start(void) {
    seat_boot(CONFIRMATION);
    serve(handle, (PublicKey){0});
}
