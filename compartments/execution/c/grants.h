// What a principal may do. It may do nothing that no grant allows (R11).
#pragma once

#include "principals.h"

// The built-in store, which checks ranges itself.
#define STORE TEXT("kv")

typedef enum {
    GRANT_ADMIN,
    GRANT_READ,
    GRANT_WRITE,
    GRANT_CALL,
    GRANT_DEPLOY,
    GRANT_DELEGATE,
    GRANT_KINDS,
} GrantKind;

typedef struct {
    Bytes encoded;
    GrantKind kind;
    OptionalBytes name; // An application's, or a principal's for Delegate. Absent means all.
    Bytes prefix;
} Grant;

typedef struct {
    Bytes start;
    OptionalBytes end;
} Range;

Grant read_grant(Reader *reader);
Range read_range(Reader *reader);

// Steps through a principal's grants.
bool next_grant(Reader *grants, Grant *grant);

bool is_admin(const Principal *principal);
bool may_call(const Principal *principal, Bytes application);
bool may_deploy(const Principal *principal, Bytes application);
bool may_act_as(const Principal *principal, const Principal *other);

// `access` is GRANT_READ or GRANT_WRITE.
bool covers(const Principal *principal, GrantKind access, Bytes application, Range range);
