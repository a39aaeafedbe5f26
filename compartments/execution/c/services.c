#include "services.h"

#include "grants.h"
#include "key.h"
#include "memory.h"
#include "rules.h"
#include "tables.h"

enum {
    MAX_DEPTH = 8,
    MAX_REPLY = 4 * MIB,
    SCRATCH = MAX_REPLY + 16 * KIB,
    MAX_PUBLISHED = 256 * KIB,
    // What a service, a wake-up and a publication each count for, in bytes, beside their own.
    OVERHEAD = 128,
};

typedef enum {
    SERVICE_REPLY,
    SERVICE_GET,
    SERVICE_PUT,
    SERVICE_DELETE,
    SERVICE_SCAN,
    SERVICE_TIME,
    SERVICE_WAKE_AT,
    SERVICE_RECLAIM,
    SERVICE_CALLER,
    SERVICE_COVERS,
    SERVICE_RANDOM,
    SERVICE_CALL,
    SERVICE_QUERY,
    SERVICE_PUBLISH,
    SERVICE_USAGE,
} Service;

typedef struct {
    Attempt *attempt;
    const Application *application;
    const Principal *caller;
    bool is_query;
    Outcome fault; // Of the service that stopped it.
    // Each depth keeps these three from one run to the next.
    u8 *scratch;
    Buffer output, result;
} Run;

// The runs in progress, outermost first.
static Run runs[MAX_DEPTH];
static size_t depth;

static Outcome outcome_of_run(const Run *run, RunStatus status) {
    switch (status) {
    case RUN_DONE:
        return done(buffer_bytes(&run->output));
    case RUN_REFUSED:
        return (Outcome){REFUSED, 0, buffer_bytes(&run->output)};
    case RUN_STOPPED:
        return run->fault;
    case RUN_TOO_LARGE:
        return outcome_of(TOO_LARGE);
    case RUN_TRAPPED:
        return failed(TRAP);
    case RUN_OUT_OF_FUEL:
        return failed(OUT_OF_FUEL);
    case RUN_STACK_OVERFLOW:
        return failed(STACK_OVERFLOW);
    case RUN_OUT_OF_MEMORY:
        return failed(OUT_OF_MEMORY);
    case RUN_BAD_POINTER:
        return failed(BAD_POINTER);
    }
    __builtin_trap();
}

Outcome run_application(Attempt *attempt, const Application *application, EntryPoint entry,
                        Bytes input, const Principal *caller) {
    ensure(depth < MAX_DEPTH);
    i32 handle = handle_of(application);
    Run *run = &runs[depth++];
    run->attempt = attempt;
    run->application = application;
    run->caller = caller;
    run->is_query = entry == ENTRY_QUERY;
    run->output.length = 0;
    if (!run->scratch) {
        run->scratch = allocate(SCRATCH);
    }
    RunStatus status =
        runner_run(handle, entry, input.data, input.length, run->scratch, SCRATCH, &attempt->fuel);
    depth--;
    return outcome_of_run(run, status);
}

static Served give_parts(Run *run, Parts parts) {
    return give(buffer_set(&run->result, parts));
}

static Served reply(Run *run, Bytes output) {
    REQUIRE(R4, output.length <= MAX_REPLY, stop(outcome_of(TOO_LARGE)));
    buffer_set(&run->output, PARTS(output));
    return NOTHING;
}

static Served wake_at(Run *run, Bytes request) {
    Reader reader = reader_of(request);
    u64 time = maximum(read_u64(&reader), run->attempt->work->now);
    REQUIRE(R4, is_decoded(&reader), stop(failed(MISUSE)));
    REQUIRE(R4, count_written(run->attempt, OVERHEAD), stop(outcome_of(TOO_LARGE)));
    Application application;
    ensure(find_application(run->application->name, &application));
    if (!application.wake_at.present || time < application.wake_at.value) {
        application.wake_at = (OptionalU64){true, time};
        put_application(&application);
    }
    return NOTHING;
}

static Served reclaim(Attempt *attempt) {
    u64 limit = ceiling(runs[0].application, attempt->work->roster->quota);
    attempt->bound = maximum(attempt->bound, limit);
    return NOTHING;
}

static Served name_caller(Run *run) {
    Bytes name = run->caller->name, origin = runs[0].caller->name;
    return give_parts(run, PARTS(U32((u32)name.length), name, U32((u32)origin.length), origin));
}

static Served check_covers(const Run *run, Bytes request) {
    Reader reader = reader_of(request);
    GrantKind access = read_bool(&reader) ? GRANT_WRITE : GRANT_READ;
    Range range = read_range(&reader);
    REQUIRE(R4, is_decoded(&reader), stop(failed(MISUSE)));
    REQUIRE(R11, covers(run->caller, access, run->application->name, range), NOTHING);
    return give(NO_BYTES);
}

static Served draw_random(Run *run) {
    Work *work = run->attempt->work;
    work->randoms++;
    Digest drawn =
        HMAC(keys->random, VIEW(work->roster->hash), U64(work->height), U64(work->randoms));
    return give_parts(run, PARTS(VIEW(drawn)));
}

static bool is_running(const Application *application) {
    for (size_t index = 0; index < depth; index++) {
        if (runs[index].application->number == application->number) {
            return true;
        }
    }
    return false;
}

// The callee runs for this application's principal: no right of its caller passes through.
static Served call(Run *run, EntryPoint entry, Bytes name, Bytes input) {
    Principal own;
    Application callee;
    bool has_principal = find_principal(principal_name_of(run->application->name), &own);
    bool is_allowed = may_call(&own, name) || bytes_equal(name, run->application->name);
    REQUIRE(R11, has_principal && is_allowed, stop(failed(CALL_DENIED)));
    REQUIRE(R11, find_application(name, &callee), stop(failed(CALL_DENIED)));
    REQUIRE(R4, !is_running(&callee), stop(failed(CALL_CYCLE)));
    REQUIRE(R4, depth < MAX_DEPTH, stop(failed(CALLS_TOO_DEEP)));

    Work *work = run->attempt->work;
    Savepoint savepoint = work_save(work);
    Outcome outcome = run_application(run->attempt, &callee, entry, input, &own);
    if (!has_output(outcome)) {
        return stop(outcome);
    }
    if (outcome.kind == REFUSED) {
        work_undo(work, savepoint);
    }
    return give_parts(run, PARTS(U8(outcome.kind), outcome.output));
}

static Served publish(const Run *run, Bytes bytes) {
    Attempt *attempt = run->attempt;
    attempt->published += OVERHEAD + bytes.length;
    REQUIRE(R4, attempt->published <= MAX_PUBLISHED, stop(outcome_of(TOO_LARGE)));
    leaf_publish(&attempt->work->leaf, run->application->name, bytes);
    return NOTHING;
}

static Served dispatch(Run *run, u32 service, Bytes a, Bytes b) {
    Attempt *attempt = run->attempt;
    u32 owner = run->application->number;
    // A query may be unordered, so it must change nothing and learn no random bytes.
    if (run->is_query) {
        REQUIRE(R15, service != SERVICE_PUT, stop(failed(MISUSE)));
        REQUIRE(R15, service != SERVICE_DELETE, stop(failed(MISUSE)));
        REQUIRE(R15, service != SERVICE_WAKE_AT, stop(failed(MISUSE)));
        REQUIRE(R15, service != SERVICE_RANDOM, stop(failed(MISUSE)));
        REQUIRE(R15, service != SERVICE_CALL, stop(failed(MISUSE)));
        REQUIRE(R15, service != SERVICE_PUBLISH, stop(failed(MISUSE)));
    }
    switch (service) {
    case SERVICE_REPLY:
        return reply(run, a);
    case SERVICE_GET:
        return storage_get(owner, a);
    case SERVICE_PUT:
        return storage_put(attempt, owner, a, b);
    case SERVICE_DELETE:
        return storage_delete(attempt, owner, a);
    case SERVICE_SCAN:
        return storage_scan(attempt, owner, a, &run->result);
    case SERVICE_TIME:
        return give(VIEW(attempt->work->now));
    case SERVICE_WAKE_AT:
        return wake_at(run, a);
    case SERVICE_RECLAIM:
        return reclaim(attempt);
    case SERVICE_CALLER:
        return name_caller(run);
    case SERVICE_COVERS:
        return check_covers(run, a);
    case SERVICE_RANDOM:
        return draw_random(run);
    case SERVICE_CALL:
        return call(run, ENTRY_EXECUTE, a, b);
    case SERVICE_QUERY:
        return call(run, ENTRY_QUERY, a, b);
    case SERVICE_PUBLISH:
        return publish(run, a);
    case SERVICE_USAGE:
        return give_parts(run, PARTS(U64(held()), U64(attempt->work->roster->quota)));
    default:
        return stop(failed(MISUSE));
    }
}

Served serve_application(u32 service, u32 a_length, u32 b_length) {
    ensure(depth > 0 && (u64)a_length + b_length <= SCRATCH);
    Run *run = &runs[depth - 1];
    Bytes a = {run->scratch, a_length}, b = {run->scratch + a_length, b_length};
    attempt_charge(run->attempt, FUEL_PER_BYTE * (u64)(OVERHEAD + a_length + b_length));
    Served served = dispatch(run, service, a, b);
    if (served.gives == GIVES_BYTES) {
        attempt_charge(run->attempt, FUEL_PER_BYTE * (u64)served.bytes.length);
    } else if (served.gives == GIVES_FAULT) {
        run->fault = served.fault;
    }
    return served;
}

EXPORT("splitbft_service") i64 splitbft_service(u32 service, u32 a_length, u32 b_length) {
    Served served = serve_application(service, a_length, b_length);
    if (served.gives != GIVES_BYTES) {
        return served.gives == GIVES_NONE ? -1 : -2;
    }
    return (i64)served.bytes.length << 32 | (u32)(uintptr_t)served.bytes.data;
}
