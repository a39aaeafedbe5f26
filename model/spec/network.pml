/* What the correct keeps have signed. The hosts hold all of it, and may deliver any part to any
 * keep at any time, again and again, or never.
 *
 * Votes are counted, and their signers forgotten. A keep that signed one claim twice would count
 * twice, which could only help the hosts. */

/* The faulty seat adds its vote to every certificate. */
#define NEEDED (QUORUM - 1)

/* Of the Preparations and Confirmations. Each Execution has its own. */
byte epoch;

#define CLAIM(view, slot, digest) (((view) * SLOTS + (slot) - 1) * 3 + (digest) - 1)
byte prepares[VIEWS * SLOTS * 3];
byte commits[VIEWS * SLOTS * 3];

/* The digests that a correct primary voted for, as bits. */
byte proposed[VIEWS * SLOTS];
#define PROPOSED(view, slot) proposed[(view) * SLOTS + (slot) - 1]

/* Each view's correct ViewChanges, in falling order. */
Report changes[VIEWS * CORRECT];
#define CHANGE(view, rank) changes[(view) * CORRECT + (rank)]

/* The digests that have a Commit certificate, as bits. Execution has no use for its view. */
byte committed[2 * SLOTS];

typedef Checkpoint {
    unsigned votes : 2;
    unsigned height : 4;
    bit closes
};
Checkpoint checkpoints[2 * SLOTS];

#define PLACE(roster, slot) ((roster) * SLOTS + (slot) - 1)
#define CHECKPOINT(roster, slot) checkpoints[PLACE(roster, slot)]

#ifdef PRIMARY_TWICE
#define PRIMARY_EXTRA 1
#else
#define PRIMARY_EXTRA 0
#endif

#define HAS_PRE_PREPARE(view, slot, digest) \
    (PRIMARY(view) == faulty || ((PROPOSED(view, slot) >> (digest)) & 1))
#define IS_PREPARED(view, slot, digest) \
    (prepares[CLAIM(view, slot, digest)] + PRIMARY_EXTRA * (PRIMARY(view) == faulty) >= NEEDED)
#define IS_COMMITTED(roster, slot, digest) ((committed[PLACE(roster, slot)] >> (digest)) & 1)
#define IS_STABLE(roster, slot) (CHECKPOINT(roster, slot).votes >= NEEDED)

/* R2: whether votes that name this roster verify at a keep that sits in the other. */
#ifdef ANY_ROSTER
#define VERIFIES(roster, seated) true
#else
#define VERIFIES(roster, seated) ((roster) == (seated))
#endif

inline count(tally) {
    tally = (tally < NEEDED -> tally + 1 : tally)
}

inline send_prepare(at, what) {
    count(prepares[CLAIM(view, at, what)]);
    if
    :: SEAT(keep) == PRIMARY(view) ->
#ifdef PRIMARY_TWICE
        count(prepares[CLAIM(view, at, what)]);
#endif
        PROPOSED(view, at) = PROPOSED(view, at) | (1 << what)
    :: else
    fi
}

inline send_commit() {
    count(commits[CLAIM(view, slot, digest)]);
    if
    :: commits[CLAIM(view, slot, digest)] == NEEDED || IS_COMMITTED(epoch, slot, digest) ->
        committed[PLACE(epoch, slot)] = committed[PLACE(epoch, slot)] | (1 << digest);
        for (i : 0 .. VIEWS - 1) { commits[CLAIM(i, slot, digest)] = 0 }
    :: else
    fi
}

inline send_view_change(new_view, report) {
    CHANGE(new_view, CORRECT - 1) = report;
    for (i : 1 .. CORRECT - 1) {
        j = CORRECT - i;
        if
        :: CHANGE(new_view, j) > CHANGE(new_view, j - 1) ->
            SWAP(CHANGE(new_view, j), CHANGE(new_view, j - 1))
        :: else
        fi
    }
}

inline send_checkpoint(at_height, is_closing) {
    /* Counting is only right if the votes match. */
    assert(CHECKPOINT(roster, slot).votes == 0 ||
        (CHECKPOINT(roster, slot).height == at_height &&
         CHECKPOINT(roster, slot).closes == is_closing));
    CHECKPOINT(roster, slot).height = at_height;
    CHECKPOINT(roster, slot).closes = is_closing;
    count(CHECKPOINT(roster, slot).votes)
}
