#include "seat.h"

#include "wasi.h"

static Seat own;
const Seat *const seat = &own;

Secret seat_boot(Compartment compartment) {
    Secret seed;
    ensure(random_get(seed.bytes, sizeof seed) == 0);
    own.compartment = compartment;
    own.key = signing_key_from(derive(seed, TEXT("signing key")));
    return seed;
}

static bool find_own_key(const Roster *roster, u8 *index) {
    *index = 0;
    for (u8 member = 0; member < roster->member_count; member++) {
        if (SAME(roster->members[member].holders[own.compartment], own.key.public_key)) {
            *index = member;
            return true;
        }
    }
    return false;
}

Verdict seat_find(const Roster *roster, u8 *index) {
    REQUIRE(R4, is_well_formed(roster), refuse(MALFORMED));
    REQUIRE(R16, find_own_key(roster, index), refuse(NOT_SEATED));
    // Taking a seat forgets every vote, so it must not happen twice in an epoch.
    REQUIRE(R17, !own.is_taken || roster->epoch > own.roster.epoch, refuse(STALE));
    REQUIRE(R3, has_acceptable_keys(roster), refuse(MALFORMED));
    return PASSED;
}

void seat_take(const Roster *roster, u8 index) {
    own.is_taken = true;
    own.index = index;
    own.roster = *roster;
}

Verdict seat_on_roster(Reader *input) {
    Roster roster;
    read_roster(input, &roster);
    REQUIRE(R4, is_decoded(input), refuse(MALFORMED));
    u8 index;
    Verdict found = seat_find(&roster, &index);
    if (found.passed) {
        seat_take(&roster, index);
    }
    return found;
}

Verdict seat_admit(const Reader *input) {
    REQUIRE(R4, is_decoded(input), refuse(MALFORMED));
    REQUIRE(R16, own.is_taken, refuse(NOT_SEATED));
    return PASSED;
}

Verdict check_stable(u64 stable, const Certificate *certificate) {
    REQUIRE(R9, certificate->claim.slot > stable, refuse(STALE));
    return check_certificate(&own.roster, CHECKPOINT, certificate);
}

Signer seat_sign(VoteKind kind, Claim claim) {
    return (Signer){own.index, sign(&own.key, STATEMENT(kind, own.roster.hash, own.index, claim))};
}

Signature seat_bind(Digest digest) {
    Digest no_roster = {0};
    Claim claim = {.digest = digest};
    return sign(&own.key, STATEMENT(BINDING, no_roster, 0, claim));
}

void write_own_vote(Buffer *buffer, VoteKind kind, Claim claim) {
    Signer signer = seat_sign(kind, claim);
    write_parts(buffer, PARTS(VIEW(claim), VIEW(signer)));
}
