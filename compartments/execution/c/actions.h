// An operation, as a client encodes it.
#pragma once

#include "grants.h"

typedef enum {
    ACTION_EXECUTE,
    ACTION_QUERY,
    ACTION_DEPLOY,
    ACTION_REMOVE,
    ACTION_APPLICATIONS,
    ACTION_ADD_PRINCIPAL,
    ACTION_SET_KEY,
    ACTION_REMOVE_PRINCIPAL,
    ACTION_GRANT,
    ACTION_REVOKE,
    ACTION_PRINCIPALS,
    ACTION_CHECKPOINT,
    ACTION_KINDS,
} ActionKind;

// Only the fields that its kind has are set. They borrow from the request's plaintext.
typedef struct {
    Bytes encoded;
    ActionKind kind;
    Bytes name, module, input;
    OptionalKey key;
    Grant grant;
} Action;

typedef struct {
    Bytes encoded;
    OptionalBytes acting_as, idempotency_key;
    Action action;
} Operation;

// A list in which each operation is known to decode.
typedef struct {
    u32 count;
    Reader reader;
} Operations;

bool decode_operations(Bytes plaintext, Operations *operations);
void read_operation(Reader *reader, Operation *operation);
bool is_read_only(const Action *action);
