/* Messages that can change no later verdict are dropped, so that states which differ only by them
 * are one. */

#define ALL(keeps, test) (test(keeps[0]) && test(keeps[1]) && test(keeps[2]))

/* Of view i and slot j. Both rest on R5: a Preparation's view only rises. */
#define HAS_STARTED(p) (p.in_view >= i)
#define IS_DONE(p) \
    (p.in_view > i || (p.in_view == i && (j <= p.top || j <= p.stable || ((p.voted >> j) & 1))))

inline forget_short(what) {
    prepares[CLAIM(i, j, what)] = (IS_PREPARED(i, j, what) -> NEEDED : 0)
}

inline forget_dead_messages() {
    for (i : 0 .. VIEWS - 1) {
        if
        :: ALL(preparations, HAS_STARTED) ->
            for (j : 0 .. CORRECT - 1) { CHANGE(i, j) = 0 }
            for (j : 1 .. SLOTS) {
                if
                :: ALL(preparations, IS_DONE) ->
                    PROPOSED(i, j) = 0;
                    forget_short(A); forget_short(B); forget_short(NO_OP)
                :: else
                fi
            }
        :: else
        fi
    }
}

/* Commit certificates and checkpoints stay, for Executions that lag. */
inline forget_epoch() {
    for (i : 0 .. VIEWS * SLOTS * 3 - 1) { prepares[i] = 0; commits[i] = 0 }
    for (i : 0 .. VIEWS * SLOTS - 1) { proposed[i] = 0 }
    for (i : 0 .. VIEWS * CORRECT - 1) { changes[i] = 0 }
}
