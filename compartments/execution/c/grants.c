#include "grants.h"

#include "rules.h"

Grant read_grant(Reader *reader) {
    Reader start = *reader;
    Grant grant = {.name = {false, NO_BYTES}, .prefix = NO_BYTES};
    grant.kind = read_tag(reader, GRANT_KINDS);
    if (grant.kind == GRANT_READ || grant.kind == GRANT_WRITE) {
        grant.name = (OptionalBytes){true, read_bytes(reader)};
        grant.prefix = read_bytes(reader);
    } else if (grant.kind != GRANT_ADMIN) {
        grant.name = read_optional_bytes(reader);
    }
    grant.encoded = read_since(reader, start);
    return grant;
}

Range read_range(Reader *reader) {
    Bytes start = read_bytes(reader);
    return (Range){start, read_optional_bytes(reader)};
}

bool next_grant(Reader *grants, Grant *grant) {
    if (grants->rest.length == 0) {
        return false;
    }
    *grant = read_grant(grants);
    ensure(!grants->failed);
    return true;
}

static bool applies(Grant grant, GrantKind kind, Bytes name) {
    REQUIRE(R11, grant.kind == kind, false);
    REQUIRE(R11, !grant.name.present || bytes_equal(grant.name.bytes, name), false);
    return true;
}

static bool has(const Principal *principal, GrantKind kind, Bytes name) {
    Reader grants = reader_of(principal->grants);
    for (Grant grant; next_grant(&grants, &grant);) {
        if (grant.kind == GRANT_ADMIN || applies(grant, kind, name)) {
            return true;
        }
    }
    return false;
}

bool is_admin(const Principal *principal) {
    return has(principal, GRANT_ADMIN, NO_BYTES);
}

bool may_call(const Principal *principal, Bytes application) {
    if (has(principal, GRANT_CALL, application)) {
        return true;
    }
    REQUIRE(R11, bytes_equal(application, STORE), false);
    return has(principal, GRANT_READ, application) || has(principal, GRANT_WRITE, application);
}

bool may_deploy(const Principal *principal, Bytes application) {
    return has(principal, GRANT_DEPLOY, application);
}

// Only a grant that names an admin reaches one.
static bool delegates(Grant grant, const Principal *other) {
    REQUIRE(R11, applies(grant, GRANT_DELEGATE, other->name), false);
    REQUIRE(R11, grant.name.present || !is_admin(other), false);
    return true;
}

bool may_act_as(const Principal *principal, const Principal *other) {
    Reader grants = reader_of(principal->grants);
    for (Grant grant; next_grant(&grants, &grant);) {
        if (grant.kind == GRANT_ADMIN || delegates(grant, other)) {
            return true;
        }
    }
    return bytes_equal(principal->name, other->name);
}

static bool lies_within(Range range, Bytes prefix) {
    static Buffer successor;
    // A range that ends before every key asks whether there is any such grant.
    if (range.end.present && range.end.bytes.length == 0) {
        return true;
    }
    REQUIRE(R11, bytes_start_with(range.start, prefix), false);
    while (prefix.length > 0 && prefix.data[prefix.length - 1] == UINT8_MAX) {
        prefix.length--;
    }
    if (prefix.length == 0) {
        return true;
    }
    buffer_set(&successor, PARTS(prefix));
    successor.data[prefix.length - 1]++;
    REQUIRE(R11, range.end.present, false);
    REQUIRE(R11, bytes_compare(range.end.bytes, buffer_bytes(&successor)) <= 0, false);
    return true;
}

bool covers(const Principal *principal, GrantKind access, Bytes application, Range range) {
    Reader grants = reader_of(principal->grants);
    for (Grant grant; next_grant(&grants, &grant);) {
        if (grant.kind == GRANT_ADMIN ||
            (applies(grant, access, application) && lies_within(range, grant.prefix))) {
            return true;
        }
    }
    return false;
}
