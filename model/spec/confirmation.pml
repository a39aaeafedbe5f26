/* A correct Confirmation, as docs/protocol.md has it. */

typedef Confirmation {
    unsigned in_view : 2;
    unsigned stable : 3;
    Log prepared
};
Confirmation confirmations[CORRECT];
#define C confirmations[keep]

inline reset_confirmation() {
    C.in_view = 0; C.stable = 0; C.prepared = 0
}

/* R9. */
inline check_stable_c() {
    require(slot > C.stable, Stale);
    require(VERIFIES(roster, epoch) && IS_STABLE(roster, slot), BadSigner)
}

inline on_stable_c() {
    C.stable = slot;
    C.prepared = ABOVE(C.prepared, slot)
}

/* R6. */
inline check_prepared() {
#ifndef COMMIT_BELOW_VIEW
    require(view >= C.in_view, WrongView);
#endif
    require(IN_WINDOW(C.stable, slot), WrongSlot);
    require(DIGEST_AT(C.prepared, slot) == 0 || VIEW_AT(C.prepared, slot) < view, AlreadyVoted);
    require(IS_PREPARED(view, slot, digest), BadSigner)
}

inline on_prepared() {
    C.in_view = MAX(C.in_view, view);
    C.prepared = WITH(C.prepared, slot, view, digest);
    send_commit()
}

/* R6 and R8. */
inline check_timeout() {
    require(view == C.in_view, WrongView)
}

inline on_timeout() {
    C.in_view++;
    send_view_change(C.in_view, REPORT(C.stable, C.prepared));
    printf(" report=%d", REPORT(C.stable, C.prepared))
}
