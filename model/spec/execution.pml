/* A correct Execution, as docs/protocol.md has it, and the property that is checked. */

#define SERVING 0
#define CLOSED 1
#define BLANK 2

typedef Execution {
    unsigned in_epoch : 1;
    unsigned phase : 2;
    unsigned last : 3; /* its slot */
    unsigned height : 4
};
Execution executions[CORRECT];
#define E executions[keep]

/* The first batch that a correct Execution ran at each height. No rule reads it. */
byte history[SLOTS + LATER_SLOTS + 1];

/* Safety: no two correct Executions run different batches at one height. While that holds, a
 * height stands for the whole state. */
inline run_batch() {
    E.last++;
    E.height++;
    assert(history[E.height] == 0 || history[E.height] == body);
    history[E.height] = body
}

/* R7. */
inline check_execute() {
#ifdef RUN_PAST_REPLACE
    require(E.phase != BLANK, WrongPhase);
#else
    require(E.phase == SERVING, WrongPhase);
#endif
    require(slot == E.last + 1, WrongSlot);
    require(VERIFIES(roster, E.in_epoch) && IS_COMMITTED(roster, slot, digest), BadSigner);
    require(body == digest, WrongDigest)
}

hidden byte closing, signs;

/* R9 and R17. */
inline on_execute() {
    closing = E.phase == SERVING && IS_REPLACE(E.in_epoch, body);
    signs = closing || (E.phase == SERVING && slot % INTERVAL == 0);
    printf(" height=%d signs=%d closes=%d", E.height + 1, signs, closing);
    run_batch();
    E.phase = (closing -> CLOSED : E.phase);
    roster = E.in_epoch;
    if
    :: signs -> send_checkpoint(E.height, closing)
    :: else
    fi
}

/* R17. The input's roster is the first, and it offers the second. */
inline check_advance() {
    require(VERIFIES(roster, E.in_epoch) && IS_STABLE(roster, slot), BadSigner);
    require(CHECKPOINT(roster, slot).closes, WrongDigest);
    require(E.in_epoch == 0, Stale)
}

inline on_advance() {
    E.phase = (E.phase == CLOSED && E.height == CHECKPOINT(roster, slot).height -> SERVING : BLANK);
    E.height = (E.phase == SERVING -> E.height : 0);
    E.in_epoch = 1;
    E.last = 0
}

/* R15 and R18. ImportBegin and all its records are one step. A closing checkpoint stands at
 * slot 0 of the next roster. */
#define CLOSES CHECKPOINT(roster, slot).closes
#define STANDS (CLOSES -> 0 : slot)

inline check_import() {
    require(!CLOSES || E.in_epoch == roster + 1, Malformed);
    require(E.phase == BLANK || E.last < STANDS, Stale);
    require((CLOSES || VERIFIES(roster, E.in_epoch)) && IS_STABLE(roster, slot), BadSigner)
}

/* Its vote is for a checkpoint that has its certificate already, so it is not counted. */
inline on_import() {
    E.phase = SERVING;
    E.last = STANDS;
    E.height = CHECKPOINT(roster, slot).height;
    printf(" stands=%d", E.last)
}
