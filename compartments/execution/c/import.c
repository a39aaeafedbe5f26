#include "import.h"

#include "checkpoints.h"
#include "epoch.h"
#include "ticks.h"

// Room for all the tables that do not count toward the quota.
enum { MAX_PAST = 2, MAX_UNHELD = 384 * MIB };

// A longer `past` decodes, but only its count and its first rosters are kept.
typedef struct {
    u32 past_count;
    Roster past[MAX_PAST];
    bool has_snapshot;
    Snapshot snapshot;
} ImportBegin;

// Where the import in progress must end.
static struct {
    Link base, head;
    Claim claim;
    bool is_in_predecessor;
} goal;

static void read_import_begin(Reader *reader, ImportBegin *begin) {
    *begin = (ImportBegin){.past_count = read_u32(reader)};
    for (u32 index = 0; index < begin->past_count && !reader->failed; index++) {
        read_roster(reader, &begin->past[minimum(index, MAX_PAST - 1)]);
    }
    begin->has_snapshot = read_bool(reader);
    if (begin->has_snapshot) {
        begin->snapshot = read_snapshot(reader);
    }
}

// Its own roster, or one this many steps before it.
static const Roster *roster_at(const ImportBegin *begin, u32 steps) {
    ensure(steps <= MAX_PAST);
    return steps == 0 ? &seat->roster : &begin->past[steps - 1];
}

// It trusts only rosters that are chained to its own.
static bool leads_back(const ImportBegin *begin) {
    for (u32 steps = 0; steps < begin->past_count; steps++) {
        const Roster *earlier = roster_at(begin, steps + 1);
        REQUIRE(R18, SAME(roster_at(begin, steps)->predecessor, earlier->hash), false);
        REQUIRE(R4, is_well_formed(earlier), false);
    }
    return true;
}

static Verdict check_recovery(const ImportBegin *begin) {
    const Roster *predecessor = &begin->past[0];
    REQUIRE(R20, seat->roster.has_kept, refuse(MALFORMED));
    REQUIRE(R18, begin->has_snapshot || is_genesis(predecessor), refuse(MALFORMED));
    REQUIRE(R15, !epoch.slot.present, refuse(STALE));
    REQUIRE(R20, begin->snapshot.head.height <= seat->roster.kept_height, refuse(WRONG_SLOT));
    REQUIRE(R2, predecessor->behaviour == BEHAVIOUR, refuse(UNSUPPORTED));
    return PASSED;
}

// A Snapshot that closes an epoch stands at slot 0 of the next, one step nearer than its signers.
static Verdict check_standing(const ImportBegin *begin, u32 steps, u64 slot) {
    if (steps > 0) {
        return check_recovery(begin);
    }
    REQUIRE(R15, !epoch.slot.present || epoch.slot.value < slot, refuse(STALE));
    return PASSED;
}

static Verdict imported(u64 slot, bool is_in_predecessor, Buffer *output) {
    write_u8(output, OUTPUT_IMPORTED);
    write_optional_u64(output, deadline());
    write_u8(output, !is_in_predecessor);
    if (is_in_predecessor) {
        epoch.phase = REPLAYING;
        epoch.replayed_slot = slot;
    } else {
        serve_from(slot);
        write_own_vote(output, CHECKPOINT, goal.claim);
    }
    return PASSED;
}

Verdict on_import_begin(Reader *input, Buffer *output) {
    ImportBegin begin;
    read_import_begin(input, &begin);
    ADMIT(input);
    const Snapshot *snapshot = &begin.snapshot;
    bool closes = snapshot->next.present;
    u32 steps = begin.past_count - closes;
    u64 slot = closes ? 0 : snapshot->certificate.claim.slot;
    REQUIRE(R18, begin.past_count >= closes && steps <= 1, refuse(MALFORMED));
    REQUIRE(R18, begin.has_snapshot || steps == 1, refuse(MALFORMED));
    if (!leads_back(&begin)) {
        return refuse(MALFORMED);
    }
    Verdict standing = check_standing(&begin, steps, slot);
    if (!standing.passed) {
        return standing;
    }
    if (!begin.has_snapshot) {
        epoch.predecessor = begin.past[0];
        start_empty(&epoch.predecessor);
        return imported(0, true, output);
    }
    const Roster *signers = roster_at(&begin, begin.past_count);
    Verdict checked = check_snapshot(snapshot, signers, closes ? roster_at(&begin, steps) : NULL);
    REQUIRE(R15, checked.passed, checked);

    goal.base = snapshot->base;
    goal.head = snapshot->head;
    goal.claim = (Claim){0, slot, snapshot->digest};
    goal.is_in_predecessor = steps > 0;
    epoch.predecessor = begin.past[0];
    epoch.phase = IMPORTING;
    records_restart(goal.base);
    return PASSED;
}

static Verdict start_over(void) {
    records_restart(goal.base);
    return refuse(BAD_RECORD);
}

Verdict on_import_record(Reader *input, Buffer *output) {
    Record record = read_record(input);
    ADMIT(input);
    REQUIRE(R15, epoch.phase == IMPORTING, refuse(WRONG_PHASE));
    u64 quota = seat->roster.quota;
    REQUIRE(R15, records_apply(&record, quota + quota / 8 + MAX_UNHELD), start_over());
    Link head = records_head();
    if (head.height < goal.head.height) {
        return PASSED;
    }
    REQUIRE(R15, SAME(head, goal.head), start_over());
    return imported(goal.claim.slot, goal.is_in_predecessor, output);
}
