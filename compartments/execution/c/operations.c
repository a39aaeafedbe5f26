#include "operations.h"

#include "deploy.h"
#include "idempotency.h"
#include "management.h"
#include "rules.h"
#include "services.h"

enum { FULL_REPLY = 1 * MIB, FUEL_PER_OPERATION = 1024 };

typedef struct {
    Work *work;
    PublicKey signer;
    bool is_ordered;
    u64 output_length;
} Progress;

static Outcome call(Attempt *attempt, const Principal *caller, const Action *action) {
    Application application;
    REQUIRE(R11, may_call(caller, action->name), outcome_of(DENIED));
    REQUIRE(R11, find_application(action->name, &application), outcome_of(NO_SUCH_APPLICATION));
    EntryPoint entry = action->kind == ACTION_QUERY ? ENTRY_QUERY : ENTRY_EXECUTE;
    return run_application(attempt, &application, entry, action->input, caller);
}

static Outcome act(Attempt *attempt, const Principal *caller, const Action *action) {
    switch (action->kind) {
    case ACTION_EXECUTE:
    case ACTION_QUERY:
        return call(attempt, caller, action);
    case ACTION_DEPLOY:
    case ACTION_REMOVE:
        return manage_application(attempt, caller, action);
    case ACTION_APPLICATIONS:
        return list_applications(attempt, caller);
    case ACTION_PRINCIPALS:
        return list_principals(attempt, caller);
    case ACTION_CHECKPOINT:
        attempt->work->wants_checkpoint = true;
        return done(NO_BYTES);
    default:
        return manage_principal(caller, action);
    }
}

static Outcome attempt_action(Work *work, const Principal *caller, const Action *action) {
    Attempt attempt = attempt_begin(work, OPERATION_FUEL, work->roster->quota);
    attempt_charge(&attempt, FUEL_PER_OPERATION);
    Outcome outcome = act(&attempt, caller, action);
    work->burnt += (u64)(OPERATION_FUEL - attempt.fuel);
    return attempt_end(&attempt, outcome);
}

// The signer is looked up for each operation, since the one before may have changed it.
static bool find_caller(PublicKey key, OptionalBytes acting_as, Principal *caller) {
    REQUIRE(R11, find_key_holder(key, caller), false);
    if (acting_as.present) {
        Principal signer = *caller;
        REQUIRE(R11, is_principal_name(acting_as.bytes), false);
        REQUIRE(R11, find_principal(acting_as.bytes, caller), false);
        REQUIRE(R11, may_act_as(&signer, caller), false);
    }
    return true;
}

static Outcome run_operation(const Progress *progress, const Operation *operation) {
    Work *work = progress->work;
    const Action *action = &operation->action;
    Principal caller;
    REQUIRE(R4, !is_spent(work), outcome_of(DEFERRED));
    REQUIRE(R4, progress->output_length <= FULL_REPLY, outcome_of(DEFERRED));
    REQUIRE(R15, progress->is_ordered || is_read_only(action), invalid(NOT_READ_ONLY));
    REQUIRE(R11, find_caller(progress->signer, operation->acting_as, &caller), outcome_of(DENIED));
    if (!operation->idempotency_key.present || is_read_only(action)) {
        return attempt_action(work, &caller, action);
    }
    Bytes key = operation->idempotency_key.bytes;
    Outcome outcome;
    if (!recall_outcome(caller.name, key, action, &outcome)) {
        outcome = attempt_action(work, &caller, action);
        remember_outcome(caller.name, key, action, outcome, work->now);
    }
    return outcome;
}

void run_operations(Work *work, PublicKey signer, Operations operations, const Ticket *ticket,
                    Buffer *outcomes) {
    Progress progress = {.work = work, .signer = signer, .is_ordered = ticket != NULL};
    write_u32(outcomes, operations.count);
    for (u32 index = 0; index < operations.count; index++) {
        Operation operation;
        read_operation(&operations.reader, &operation);
        Outcome outcome = run_operation(&progress, &operation);
        progress.output_length += outcome.output.length;
        size_t offset = outcomes->length;
        write_outcome(outcomes, outcome);
        if (ticket) {
            leaf_commit(&work->leaf, ticket->salt_seed, ticket->principal, operation.encoded,
                        bytes_after(buffer_bytes(outcomes), offset));
        }
    }
}
