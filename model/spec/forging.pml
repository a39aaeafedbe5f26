/* What the faulty Confirmation can put in a valid ViewChange. */

inline add_certificate(old_view, what) {
    old_view < view && IS_PREPARED(old_view, slot, what) ->
    forged = REPORT(BASE(forged), WITH(LOG(forged), slot, old_view, what))
}

/* Branches on each ViewChange that can be made of existing certificates, and each to omit. */
inline vary_new_view() {
    select (omitted : 0 .. 2);
    do
    :: slot <= SLOTS && IS_STABLE(epoch, slot) -> forged = REPORT(slot, 0); break
    :: slot <= SLOTS -> slot++
    :: else -> break
    od;
    slot = BASE(forged) + 1;
    do
    :: slot <= SLOTS ->
        if
        :: add_certificate(0, A) :: add_certificate(0, B) :: add_certificate(0, NO_OP)
        :: add_certificate(1, A) :: add_certificate(1, B) :: add_certificate(1, NO_OP)
        :: add_certificate(2, A) :: add_certificate(2, B) :: add_certificate(2, NO_OP)
        :: skip
        fi;
        slot++
    :: else -> break
    od;
    slot = 1
}
