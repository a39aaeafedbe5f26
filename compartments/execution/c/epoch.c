#include "epoch.h"

#include "applications.h"
#include "checkpoints.h"
#include "key.h"
#include "principals.h"
#include "replace.h"
#include "requests.h"
#include "tables.h"
#include "ticks.h"
#include "wrap.h"

Epoch epoch;

// `predecessor` is null at genesis.
static void enter(const Roster *roster, const Roster *predecessor) {
    map_put(TABLE_ROSTER, NO_BYTES, PARTS(VIEW(roster->hash)));
    if (!predecessor || !SAME(roster->root_principal, predecessor->root_principal)) {
        set_root_key(roster->root_principal);
    }
}

void start_empty(const Roster *genesis) {
    records_restart((Link){0, genesis->hash});
    install_built_ins();
    enter(genesis, NULL);
}

void serve_from(u64 slot) {
    epoch.phase = SERVING;
    epoch.slot = (OptionalU64){true, slot};
}

static void become_blank(void) {
    epoch.phase = BLANK;
    epoch.slot = (OptionalU64){0};
}

static Verdict find_seat(const Roster *roster, u8 *index) {
    Verdict found = seat_find(roster, index);
    if (!found.passed) {
        return found;
    }
    PublicKey exchange_key = roster->members[*index].exchange_key;
    REQUIRE(R16, SAME(exchange_key, keys->exchange_public), refuse(NOT_SEATED));
    REQUIRE(R2, roster->behaviour == BEHAVIOUR, refuse(UNSUPPORTED));
    return PASSED;
}

static Work *begin_next_height(const Roster *roster) {
    return work_begin(roster, records_head().height + 1);
}

// Makes the slot's record, and outputs Executed. `next` is the roster of a Replace, or null.
static Verdict finish(const Work *work, const Roster *next, Buffer *output) {
    records_seal();
    write_parts(output, PARTS(U8(OUTPUT_EXECUTED), U64(work->height), U8(work->changed)));
    write_optional_u64(output, deadline());
    write_u8(output, work->wants_checkpoint);
    if (work->wants_checkpoint) {
        OptionalDigest named = next ? (OptionalDigest){true, next->hash} : (OptionalDigest){0};
        write_signed_checkpoint(output, epoch.slot.value, &work->frontier, named);
    }
    u32 wraps = next ? next->member_count : 0;
    write_u32(output, wraps);
    for (u32 index = 0; index < wraps; index++) {
        Wrap wrap = wrap_secret(next->hash, next->members[index].exchange_key);
        write_raw(output, VIEW(wrap));
    }
    write_list(output, &work->answers);
    write_u64(output, work->frontier.size);
    write_list(output, &work->leaves);
    write_record(output);
    return PASSED;
}

Verdict on_provision(Reader *input) {
    Roster roster;
    Wrap wrap;
    read_roster(input, &roster);
    READ(input, wrap);
    REQUIRE(R4, is_decoded(input), refuse(MALFORMED));
    // With a second wrap, its host could seat it in an invented roster, and keep the first state.
    REQUIRE(R18, !seat->is_taken, refuse(STALE));
    u8 index;
    Verdict found = find_seat(&roster, &index);
    if (!found.passed) {
        return found;
    }
    Secret secret;
    REQUIRE(R18, open_wrap(&wrap, roster.hash, &secret), refuse(BAD_WRAP));
    PublicKey commitment = commitment_to(secret);
    REQUIRE(R18, SAME(commitment, roster.secret_commitment), refuse(BAD_WRAP));

    seat_take(&roster, index);
    keys_provision(secret, roster.secret_generation);
    become_blank();
    REQUIRE(R18, is_genesis(&roster), PASSED);
    start_empty(&roster);
    serve_from(0);
    return PASSED;
}

// It has no view: any one in which a quorum committed will do (R7).
static Verdict check_committed(const Roster *roster, u64 last_slot, const Certificate *certificate,
                               Batch *batch) {
    Claim claim = certificate->claim;
    REQUIRE(R7, claim.slot > 0 && claim.slot - 1 == last_slot, refuse(WRONG_SLOT));
    Verdict committed = check_certificate(roster, COMMIT, certificate);
    REQUIRE(R10, committed.passed, committed);
    Digest digest = digest_batch(batch);
    REQUIRE(R7, SAME(digest, claim.digest), refuse(WRONG_DIGEST));
    return PASSED;
}

static Verdict replay(const Certificate *certificate, Batch *batch, Buffer *output) {
    const Roster *roster = &epoch.predecessor;
    u64 height = records_head().height;
    REQUIRE(R20, height < seat->roster.kept_height, refuse(WRONG_PHASE));
    Verdict committed = check_committed(roster, epoch.replayed_slot, certificate, batch);
    if (!committed.passed) {
        return committed;
    }
    Roster next;
    REQUIRE(R20, !is_replace(batch, roster, &next), refuse(WRONG_PHASE));
    Work *work = run_batch(batch, roster, height + 1, ++epoch.replayed_slot);
    // It has no seat in that roster, so it signs and answers nothing.
    work->wants_checkpoint = false;
    list_clear(&work->answers);
    return finish(work, NULL, output);
}

static Verdict close_epoch(const Roster *next, Buffer *output) {
    epoch.phase = CLOSED;
    enter(next, &seat->roster);
    Work *work = begin_next_height(&seat->roster);
    work->wants_checkpoint = true;
    return finish(work, next, output);
}

Verdict on_execute(Reader *input, Buffer *output) {
    Certificate certificate = read_certificate(input);
    Batch batch;
    read_batch(input, &batch);
    ADMIT(input);
    if (epoch.phase == REPLAYING) {
        return replay(&certificate, &batch, output);
    }
    const Roster *roster = &seat->roster;
    REQUIRE(R17, epoch.phase != CLOSED, refuse(WRONG_PHASE));
    REQUIRE(R15, epoch.phase != BLANK && epoch.phase != IMPORTING, refuse(WRONG_PHASE));
    Verdict committed = check_committed(roster, epoch.slot.value, &certificate, &batch);
    if (!committed.passed) {
        return committed;
    }
    u64 slot = ++epoch.slot.value;
    Roster next;
    if (is_replace(&batch, roster, &next)) {
        return close_epoch(&next, output);
    }
    Work *work = run_batch(&batch, roster, records_head().height + 1, slot);
    work->wants_checkpoint |= slot % roster->checkpoint_interval == 0;
    return finish(work, NULL, output);
}

Verdict on_read(Reader *input, Buffer *output) {
    Bytes request = read_bytes(input);
    ADMIT(input);
    REQUIRE(R15, epoch.phase == SERVING, refuse(WRONG_PHASE));
    write_u8(output, OUTPUT_ANSWERED);
    return answer_read(work_begin(&seat->roster, records_head().height), request, output);
}

Verdict on_advance(Reader *input) {
    Snapshot snapshot = read_snapshot(input);
    Roster next;
    read_roster(input, &next);
    ADMIT(input);
    Verdict closed = check_snapshot(&snapshot, &seat->roster, &next);
    REQUIRE(R17, closed.passed, closed);
    u8 index;
    Verdict found = find_seat(&next, &index);
    if (!found.passed) {
        return found;
    }
    Phase phase = epoch.phase;
    Link head = records_head();
    seat_take(&next, index);
    become_blank();
    REQUIRE(R17, phase == CLOSED, PASSED);
    REQUIRE(R17, SAME(head, snapshot.head), PASSED);
    serve_from(0);
    return PASSED;
}

Verdict on_reopen(Reader *input, Buffer *output) {
    const Roster *roster = &seat->roster;
    ADMIT(input);
    REQUIRE(R20, epoch.phase == REPLAYING, refuse(WRONG_PHASE));
    REQUIRE(R20, records_head().height == roster->kept_height, refuse(WRONG_PHASE));
    enter(roster, &epoch.predecessor);
    Work *work = begin_next_height(roster);
    if (roster->revision_floor > 0) {
        raise_revision(work, roster->revision_floor);
    }
    serve_from(1);
    work->changed = false;
    work->wants_checkpoint = true;
    return finish(work, NULL, output);
}
