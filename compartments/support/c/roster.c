#include "roster.h"

#include "rules.h"

static Member read_member(Reader *reader, u32 *most_measurements) {
    Member member;
    for (Compartment compartment = 0; compartment < COMPARTMENTS; compartment++) {
        READ(reader, member.holders[compartment]);
        u32 measurements = read_u32(reader);
        read_raw(reader, (u64)measurements * sizeof(Digest));
        *most_measurements = (u32)maximum(*most_measurements, measurements);
    }
    READ(reader, member.exchange_key);
    return member;
}

static void read_owners_and_members(Reader *reader, Roster *roster) {
    u32 owners = read_u32(reader);
    Bytes keys = read_raw(reader, (u64)owners * sizeof(PublicKey));
    bytes_copy((u8 *)roster->owners, bytes_before(keys, sizeof roster->owners));
    roster->owner_count = (u32)minimum(owners, MAX_OWNERS);

    u32 members = read_u32(reader);
    for (u32 index = 0; index < members && !reader->failed; index++) {
        Member member = read_member(reader, &roster->most_measurements);
        if (index < MAX_MEMBERS) {
            roster->members[roster->member_count++] = member;
        }
    }
    roster->is_oversized = owners > MAX_OWNERS || members > MAX_MEMBERS;
}

void read_roster(Reader *reader, Roster *roster) {
    Reader start = *reader;
    *roster = (Roster){0};
    read_version(reader);
    roster->cluster = read_optional_digest(reader);
    READ(reader, roster->predecessor);
    READ(reader, roster->epoch);
    READ(reader, roster->recoveries);
    roster->has_kept = read_bool(reader);
    if (roster->has_kept) {
        READ(reader, roster->kept_height);
        READ(reader, roster->revision_floor);
    }
    READ(reader, roster->behaviour);
    READ(reader, roster->secret_generation);
    READ(reader, roster->secret_commitment);
    READ(reader, roster->policy);
    READ(reader, roster->checkpoint_interval);
    READ(reader, roster->quota);
    READ(reader, roster->root_principal);
    READ(reader, roster->owner_threshold);
    read_owners_and_members(reader, roster);
    roster->hash = HASH(TEXT("splitbft roster"), read_since(reader, start));
}

static bool are_distinct(const PublicKey *keys, u32 count) {
    for (u32 later = 1; later < count; later++) {
        for (u32 earlier = 0; earlier < later; earlier++) {
            if (SAME(keys[earlier], keys[later])) {
                return false;
            }
        }
    }
    return true;
}

static bool has_distinct_holders(const Roster *roster) {
    PublicKey keys[MAX_MEMBERS * COMPARTMENTS];
    u32 count = roster->member_count * COMPARTMENTS;
    for (u32 index = 0; index < count; index++) {
        keys[index] = roster->members[index / COMPARTMENTS].holders[index % COMPARTMENTS];
    }
    return are_distinct(keys, count);
}

bool is_well_formed(const Roster *roster) {
    REQUIRE(R4, !roster->is_oversized, false);
    REQUIRE(R1, roster->member_count >= MIN_MEMBERS, false);
    REQUIRE(R9, roster->checkpoint_interval >= 1, false);
    REQUIRE(R4, roster->checkpoint_interval <= MAX_CHECKPOINT_INTERVAL, false);
    REQUIRE(R21, roster->quota <= MAX_QUOTA, false);
    REQUIRE(R17, are_distinct(roster->owners, roster->owner_count), false);
    REQUIRE(R17, roster->owner_threshold >= 1, false);
    REQUIRE(R17, roster->owner_threshold <= roster->owner_count, false);
    REQUIRE(R4, roster->most_measurements <= MAX_MEASUREMENTS, false);
    // One keep in two seats would count twice in a quorum.
    REQUIRE(R1, has_distinct_holders(roster), false);
    return true;
}

bool has_acceptable_keys(const Roster *roster) {
    for (u32 index = 0; index < roster->member_count; index++) {
        for (Compartment compartment = 0; compartment < COMPARTMENTS; compartment++) {
            if (!is_acceptable_key(roster->members[index].holders[compartment])) {
                return false;
            }
        }
    }
    return true;
}

bool is_genesis(const Roster *roster) {
    REQUIRE(R18, !roster->cluster.present, false);
    REQUIRE(R18, !roster->has_kept, false);
    REQUIRE(R18, SAME(roster->predecessor, (Digest){0}), false);
    REQUIRE(R18, roster->epoch == 0, false);
    REQUIRE(R18, roster->recoveries == 0, false);
    return true;
}

Digest cluster_id(const Roster *roster) {
    return roster->cluster.present ? roster->cluster.value : roster->hash;
}

// Any two such quorums share a correct seat, which 2f + 1 would not at n = 5 (R1).
u32 quorum(const Roster *roster) {
    u32 faults = (roster->member_count - 1) / 3;
    return (roster->member_count + faults) / 2 + 1;
}

u8 primary(const Roster *roster, u64 view) {
    return (u8)(view % roster->member_count);
}

bool is_in_window(const Roster *roster, u64 checkpoint, u64 slot) {
    REQUIRE(R9, slot > checkpoint, false);
    REQUIRE(R9, slot - checkpoint <= INTERVALS_IN_WINDOW * roster->checkpoint_interval, false);
    return true;
}
