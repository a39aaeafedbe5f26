#include "actions.h"

#include "rules.h"

enum { MAX_OPERATIONS = 4096 };

static void read_action(Reader *reader, Action *action) {
    Reader start = *reader;
    action->kind = read_tag(reader, ACTION_KINDS);
    switch (action->kind) {
    case ACTION_EXECUTE:
    case ACTION_QUERY:
        action->name = read_bytes(reader);
        action->input = read_bytes(reader);
        break;
    case ACTION_DEPLOY:
        action->name = read_bytes(reader);
        action->module = read_bytes(reader);
        action->input = read_bytes(reader);
        break;
    case ACTION_REMOVE:
    case ACTION_REMOVE_PRINCIPAL:
        action->name = read_bytes(reader);
        break;
    case ACTION_ADD_PRINCIPAL:
    case ACTION_SET_KEY:
        action->name = read_bytes(reader);
        action->key = read_optional_digest(reader);
        break;
    case ACTION_GRANT:
    case ACTION_REVOKE:
        action->name = read_bytes(reader);
        action->grant = read_grant(reader);
        break;
    default:
        break;
    }
    action->encoded = read_since(reader, start);
}

void read_operation(Reader *reader, Operation *operation) {
    Reader start = *reader;
    operation->acting_as = read_optional_bytes(reader);
    operation->idempotency_key = read_optional_bytes(reader);
    read_action(reader, &operation->action);
    operation->encoded = read_since(reader, start);
}

bool decode_operations(Bytes plaintext, Operations *operations) {
    Reader reader = reader_of(plaintext);
    operations->count = read_u32(&reader);
    operations->reader = reader;
    REQUIRE(R4, operations->count <= MAX_OPERATIONS, false);
    for (u32 index = 0; index < operations->count && !reader.failed; index++) {
        Operation operation;
        read_operation(&reader, &operation);
    }
    return is_decoded(&reader);
}

bool is_read_only(const Action *action) {
    return action->kind == ACTION_QUERY || action->kind == ACTION_APPLICATIONS ||
           action->kind == ACTION_PRINCIPALS;
}
