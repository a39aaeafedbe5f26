#include "replace.h"

#include "votes.h"

static bool follows(const Roster *next, const Roster *roster) {
    Digest cluster = cluster_id(roster);
    REQUIRE(R17, is_well_formed(next), false);
    REQUIRE(R3, has_acceptable_keys(next), false);
    REQUIRE(R17, SAME(next->predecessor, roster->hash), false);
    REQUIRE(R17, next->epoch > 0 && next->epoch - 1 == roster->epoch, false);
    REQUIRE(R18, next->secret_generation == roster->secret_generation, false);
    REQUIRE(R18, SAME(next->secret_commitment, roster->secret_commitment), false);
    // The state must fit in the bound of an import under the new roster.
    REQUIRE(R21, next->quota >= roster->quota, false);
    REQUIRE(R20, !next->has_kept, false);
    REQUIRE(R20, next->recoveries == roster->recoveries, false);
    REQUIRE(R17, next->cluster.present && SAME(next->cluster.value, cluster), false);
    return true;
}

// An approval is laid out as a signer is, with an owner for the seat.
static bool is_approved(const Roster *next, const Roster *roster, Signers approvals) {
    Parts statement = PARTS(TEXT("splitbft approval"), U16(VERSION), VIEW(next->hash));
    REQUIRE(R17, is_quorum(approvals, roster->owner_threshold), false);
    for (u32 index = 0; index < approvals.count; index++) {
        const Signer *approval = &approvals.each[index];
        if (approval->seat >= roster->owner_count) {
            return false;
        }
        REQUIRE(R17, verify(roster->owners[approval->seat], &approval->signature, statement),
                false);
    }
    return true;
}

bool is_replace(const Batch *batch, const Roster *roster, Roster *next) {
    Bytes marker = TEXT("splitbft replace");
    if (batch->count == 0 || !bytes_start_with(batch->requests[0], marker)) {
        return false;
    }
    REQUIRE(R17, batch->count == 1, false);
    Reader decision = reader_of(bytes_after(batch->requests[0], marker.length));
    read_roster(&decision, next);
    Digest policy = HASH(read_bytes(&decision));
    Signers approvals = read_signers(&decision);
    REQUIRE(R4, is_decoded(&decision), false);
    REQUIRE(R17, SAME(policy, next->policy), false);
    return follows(next, roster) && is_approved(next, roster, approvals);
}
