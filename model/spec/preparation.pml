/* A correct Preparation, as docs/protocol.md has it. */

typedef Preparation {
    unsigned in_view : 2;
    unsigned stable : 3;
    unsigned top : 3;
    byte voted /* a bit for each slot */
};
Preparation preparations[CORRECT];
#define P preparations[keep]
#define HAS_VOTED ((P.voted >> slot) & 1)

inline reset_preparation() {
    P.in_view = 0; P.stable = 0; P.top = 0; P.voted = 0
}

/* R9. */
inline check_stable_p() {
    require(slot > P.stable, Stale);
    require(VERIFIES(roster, epoch) && IS_STABLE(roster, slot), BadSigner)
}

inline on_stable_p() {
    P.stable = slot;
    P.voted = (P.voted >> (slot + 1)) << (slot + 1)
}

/* R5. */
inline check_open() {
    require(view == P.in_view, WrongView);
    require(slot > P.top && IN_WINDOW(P.stable, slot), WrongSlot);
    require(!HAS_VOTED, AlreadyVoted)
}

inline check_propose() {
    check_open();
    require(SEAT(keep) == PRIMARY(view), NotPrimary)
}

inline check_pre_prepare() {
    check_open();
    require(signer == PRIMARY(view), NotPrimary);
    require(HAS_PRE_PREPARE(view, slot, digest), BadSigner)
}

inline on_proposal() {
    P.voted = P.voted | (1 << slot);
    send_prepare(slot, digest)
}

/* A NewView is the correct ViewChanges with a forged one in place of the omitted one. To forge a
 * copy of that one is to use correct ones only. */
#define REPORT_IN_NEW_VIEW(rank) (rank == omitted -> forged : CHANGE(view, rank))
#if QUORUM == CORRECT
#define IS_IN_NEW_VIEW(rank) true
#else
#define IS_IN_NEW_VIEW(rank) (rank != (omitted + 1) % CORRECT)
#endif

hidden int report, base, highest, carried;

/* R5 and R8. */
inline check_new_view() {
    require(view > P.in_view, WrongView);
    for (i : 0 .. CORRECT - 1) {
        require(!IS_IN_NEW_VIEW(i) || i == omitted || CHANGE(view, i) != 0, BadViewChange)
    }
    require(BASE(forged) == 0 || IS_STABLE(epoch, BASE(forged)), BadViewChange);
    for (i : 1 .. SLOTS) {
        require(DIGEST_AT(LOG(forged), i) == 0 ||
            (IN_WINDOW(BASE(forged), i) && VIEW_AT(LOG(forged), i) < view &&
             IS_PREPARED(VIEW_AT(LOG(forged), i), i, DIGEST_AT(LOG(forged), i))), BadViewChange)
    }
}

#if defined(FORGET_PREPARED)
#define OUTRANKS(log, known, slot) false
#elif defined(LOWEST_PREPARED)
#define OUTRANKS(log, known, slot) \
    (DIGEST_AT(known, slot) == 0 || VIEW_AT(log, slot) < VIEW_AT(known, slot))
#else
#define OUTRANKS(log, known, slot) \
    (DIGEST_AT(known, slot) == 0 || VIEW_AT(log, slot) > VIEW_AT(known, slot))
#endif

inline on_new_view() {
    base = 0; highest = 0; carried = 0; P.top = 0;
    for (i : 0 .. CORRECT - 1) {
        report = (IS_IN_NEW_VIEW(i) -> REPORT_IN_NEW_VIEW(i) : 0);
#ifndef FORGET_CHECKPOINT
        base = MAX(base, BASE(report));
#endif
        for (j : 1 .. SLOTS) {
            if
            :: DIGEST_AT(LOG(report), j) != 0 && OUTRANKS(LOG(report), highest, j) ->
                highest = WITH(highest, j, VIEW_AT(LOG(report), j), DIGEST_AT(LOG(report), j));
                P.top = MAX(P.top, j)
            :: else
            fi
        }
    }
    P.in_view = view;
    P.voted = 0;
    P.stable = MAX(P.stable, base);
    P.top = MAX(P.top, base);
    for (i : P.stable + 1 .. P.top) {
        j = (DIGEST_AT(highest, i) == 0 -> NO_OP : DIGEST_AT(highest, i));
        carried = WITH(carried, i, view, j);
        send_prepare(i, j)
    }
    printf(" top=%d votes=%d", P.top, carried)
}
