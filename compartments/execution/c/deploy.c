#include "deploy.h"

#include "rules.h"
#include "runner.h"
#include "services.h"
#include "tables.h"

enum {
    MAX_MODULE = 1536 * KIB,
    COMPILE_FUEL = 100000000,
    COMPILE_FUEL_PER_BYTE = 1000,
    PURGE_JOURNAL = 128 * KIB,
};

static u32 take_number(void) {
    u32 last;
    LOAD(TABLE_LAST_NUMBER, NO_BYTES, last);
    map_put(TABLE_LAST_NUMBER, NO_BYTES, PARTS(U32(last + 1)));
    return last + 1;
}

static Outcome deploy(Attempt *attempt, const Principal *caller, const Action *action,
                      Application application, bool exists) {
    static u32 version;
    Bytes code = action->module;
    REQUIRE(R4, exists || map_count(TABLE_APPLICATIONS) < MAX_APPLICATIONS,
            invalid(TOO_MANY_APPLICATIONS));
    REQUIRE(R4, code.length <= MAX_MODULE, outcome_of(TOO_LARGE));
    attempt->work->burnt += COMPILE_FUEL + COMPILE_FUEL_PER_BYTE * (u64)code.length;
    runner_reset();
    i32 handle = compile(code);
    REQUIRE(R4, handle >= 0, ((Outcome){BAD_MODULE, (u8)-handle, NO_BYTES}));

    if (!exists) {
        application.number = take_number();
        Principal principal = principal_named(principal_name_of(application.name));
        put_principal(&principal);
    }
    version = ++application.version;
    application.module = (OptionalDigest){true, HASH(code)};
    map_put(TABLE_CODE, BIG_ENDIAN_U32(application.number), PARTS(code));
    put_application(&application);
    adopt_handle(&application, handle);

    Outcome migrated = run_application(attempt, &application, ENTRY_MIGRATE, action->input, caller);
    runner_reset();
    return migrated.kind == DONE ? done(VIEW(version)) : migrated;
}

static Outcome remove_application(Application application) {
    map_delete(TABLE_APPLICATIONS, application.name);
    map_delete(TABLE_CODE, BIG_ENDIAN_U32(application.number));
    map_delete(TABLE_PRINCIPALS, principal_name_of(application.name));
    map_put(TABLE_REMOVED, BIG_ENDIAN_U32(application.number), PARTS(NO_BYTES));
    return done(NO_BYTES);
}

Outcome manage_application(Attempt *attempt, const Principal *caller, const Action *action) {
    Application application;
    bool exists = find_application(action->name, &application);
    REQUIRE(R11, may_deploy(caller, action->name), outcome_of(DENIED));
    REQUIRE(R11, is_application_name(action->name), invalid(BAD_NAME));
    REQUIRE(R11, !exists || application.module.present, invalid(RESERVED));
    if (action->kind == ACTION_DEPLOY) {
        return deploy(attempt, caller, action, application, exists);
    }
    REQUIRE(R11, exists, outcome_of(NO_SUCH_APPLICATION));
    return remove_application(application);
}

static bool may_see(const Principal *caller, Bytes application) {
    REQUIRE(R11, may_call(caller, application) || may_deploy(caller, application), false);
    return true;
}

Outcome list_applications(Attempt *attempt, const Principal *caller) {
    static Buffer listing;
    u32 count = 0;
    attempt_charge(attempt, FUEL_PER_BYTE * map_size(TABLE_APPLICATIONS));
    buffer_set(&listing, PARTS(U32(count)));
    FOR_EACH_ENTRY (entry, TABLE_APPLICATIONS) {
        Application application = application_in(entry);
        if (may_see(caller, application.name)) {
            write_bytes(&listing, application.name);
            write_u32(&listing, application.version);
            write_optional_digest(&listing, application.module);
            count++;
        }
    }
    buffer_patch_u32(&listing, 0, count);
    return done(buffer_bytes(&listing));
}

static bool purge_one(void) {
    const Entry *removed = map_first(TABLE_REMOVED);
    if (!removed) {
        return false;
    }
    REQUIRE(R4, map_journal()->length < PURGE_JOURNAL, false);
    Bytes number = entry_name(removed);
    const Entry *data = map_nearest(TABLE_DATA, number, AFTER);
    map_delete_entry(data && bytes_start_with(entry_name(data), number) ? data : removed);
    return true;
}

void purge_removed(void) {
    while (purge_one()) {
    }
}
