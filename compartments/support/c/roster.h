// Who holds each seat in an epoch, and the numbers that follow from that.
#pragma once

#include "crypto.h"

typedef enum { PREPARATION, CONFIRMATION, EXECUTION, COMPARTMENTS } Compartment;

enum {
    MIN_MEMBERS = 4,
    MAX_MEMBERS = 16,
    MAX_OWNERS = 16,
    MAX_MEASUREMENTS = 16,
    MAX_CHECKPOINT_INTERVAL = 128,
    INTERVALS_IN_WINDOW = 4,
    MAX_WINDOW = INTERVALS_IN_WINDOW * MAX_CHECKPOINT_INTERVAL,
    MAX_QUOTA = 1024 * MIB,
};

typedef struct {
    PublicKey holders[COMPARTMENTS];
    PublicKey exchange_key;
} Member;

// It borrows nothing from the frame. A roster with too many owners or members still decodes:
// the arrays then hold the first ones, and `is_oversized` is set.
typedef struct {
    Digest hash;
    OptionalDigest cluster;
    Digest predecessor;
    u64 epoch;
    u32 recoveries;
    bool has_kept;
    u64 kept_height, revision_floor;
    u32 behaviour;
    u32 secret_generation;
    PublicKey secret_commitment;
    Digest policy;
    u32 checkpoint_interval;
    u64 quota;
    PublicKey root_principal;
    u8 owner_threshold;
    u32 owner_count, member_count, most_measurements;
    bool is_oversized;
    PublicKey owners[MAX_OWNERS];
    Member members[MAX_MEMBERS];
} Roster;

void read_roster(Reader *reader, Roster *roster);

bool is_well_formed(const Roster *roster);
bool has_acceptable_keys(const Roster *roster);
bool is_genesis(const Roster *roster);
Digest cluster_id(const Roster *roster);

// These are for a well-formed roster.
u32 quorum(const Roster *roster);
u8 primary(const Roster *roster, u64 view);
bool is_in_window(const Roster *roster, u64 checkpoint, u64 slot);
