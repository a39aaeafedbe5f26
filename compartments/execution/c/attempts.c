#include "attempts.h"

#include "clock.h"
#include "rules.h"
#include "tables.h"

enum { MAX_BURNT = 250000000, BATCH_BUDGET = 4 * MIB };

Work *work_begin(const Roster *roster, u64 height) {
    static Work work;
    work.roster = roster;
    work.height = height;
    work.now = clock_now();
    work.slot = work.stamp = work.burnt = work.published = work.randoms = 0;
    work.changed = work.wants_checkpoint = false;
    load_frontier(&work.frontier);
    leaf_clear(&work.leaf);
    list_clear(&work.answers);
    list_clear(&work.leaves);
    return &work;
}

bool is_spent(const Work *work) {
    REQUIRE(R4, work->burnt <= MAX_BURNT, true);
    REQUIRE(R4, map_journal()->length + work->published <= BATCH_BUDGET, true);
    return false;
}

void work_add_leaf(Work *work) {
    ledger_add(&work->frontier, &work->leaf, work->height, work->stamp, &work->leaves);
}

Savepoint work_save(const Work *work) {
    const List *publications = &work->leaf.publications;
    return (Savepoint){map_mark(), publications->items.length, publications->count};
}

void work_undo(Work *work, Savepoint savepoint) {
    map_undo(savepoint.map);
    work->leaf.publications.items.length = savepoint.publications_length;
    work->leaf.publications.count = savepoint.publications_count;
}

Attempt attempt_begin(Work *work, i64 fuel, u64 bound) {
    return (Attempt){
        .work = work,
        .fuel = fuel,
        .bound = bound,
        .held_before = held(),
        .start = work_save(work),
    };
}

void attempt_charge(Attempt *attempt, u64 fuel) {
    attempt->fuel -= (i64)fuel;
}

// What frees space or leaves it alone works even above the bound.
static Outcome within_bound(const Attempt *attempt, Outcome outcome) {
    REQUIRE(R21, held() <= maximum(attempt->bound, attempt->held_before), outcome_of(OVER_QUOTA));
    return outcome;
}

Outcome attempt_end(Attempt *attempt, Outcome outcome) {
    Work *work = attempt->work;
    if (outcome.kind == DONE) {
        outcome = within_bound(attempt, outcome);
    }
    if (outcome.kind == DONE) {
        work->published += attempt->published;
        work->changed |= map_journal()->length > attempt->start.map.journal_length;
        // The next attempt can then use that memory while it is still in the cache.
        map_release_since(attempt->start.map, TABLE_DATA);
    } else {
        work_undo(work, attempt->start);
    }
    return outcome;
}
