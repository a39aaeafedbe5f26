#include "ticks.h"

#include "clock.h"
#include "grants.h"
#include "idempotency.h"
#include "rules.h"
#include "services.h"
#include "tables.h"

enum { TICK_FUEL = 10000000, RETRY_DELAY = 1000 };

static Outcome run_for_nobody(Attempt attempt, const Application *application, EntryPoint entry,
                              Bytes input) {
    Principal nobody = NOBODY;
    return attempt_end(&attempt, run_application(&attempt, application, entry, input, &nobody));
}

// Its fuel is not the batch's, so that it defers nobody's request.
static void tick(Work *work, Application application) {
    application.wake_at = (OptionalU64){0};
    put_application(&application);
    Attempt attempt = attempt_begin(work, TICK_FUEL, ceiling(&application, work->roster->quota));
    if (run_for_nobody(attempt, &application, ENTRY_TICK, NO_BYTES).kind != DONE) {
        application.wake_at = (OptionalU64){true, saturating_add(work->now, RETRY_DELAY)};
        put_application(&application);
    }
}

static bool is_due(const Work *work, const Application *application) {
    if (!application->wake_at.present) {
        return false;
    }
    REQUIRE(R22, application->wake_at.value <= work->now, false);
    return true;
}

// The deployed application that has waited longest.
static bool find_next_due(const Work *work, Application *next) {
    REQUIRE(R4, !is_spent(work), false);
    bool found = false;
    FOR_EACH_ENTRY (entry, TABLE_APPLICATIONS) {
        Application application = application_in(entry);
        if (!bytes_equal(application.name, STORE) && is_due(work, &application) &&
            (!found || application.wake_at.value < next->wake_at.value)) {
            *next = application;
            found = true;
        }
    }
    return found;
}

void run_ticks(Work *work) {
    Application application;
    if (find_application(STORE, &application) && is_due(work, &application)) {
        tick(work, application);
    }
    if (find_next_due(work, &application)) {
        tick(work, application);
    }
    if (work->leaf.publications.count > 0) {
        work_add_leaf(work);
    }
}

static OptionalU64 earlier(OptionalU64 left, OptionalU64 right) {
    return !right.present || (left.present && left.value < right.value) ? left : right;
}

OptionalU64 deadline(void) {
    OptionalU64 purge = {map_count(TABLE_REMOVED) > 0, 0};
    OptionalU64 time = earlier(purge, first_expiry());
    FOR_EACH_ENTRY (entry, TABLE_APPLICATIONS) {
        time = earlier(time, application_in(entry).wake_at);
    }
    time.value -= minimum(time.value, clock_now());
    return time;
}

void raise_revision(Work *work, u64 floor) {
    Application store;
    ensure(find_application(STORE, &store));
    runner_reset();
    Attempt attempt = attempt_begin(work, OPERATION_FUEL, UINT64_MAX);
    run_for_nobody(attempt, &store, ENTRY_MIGRATE, VIEW(floor));
}
