/* States that the search must reach, or its passing would show little. Given -DGOAL=NAME, it fails
 * at the first such state, and its trace is the witness. Each is tested just after a step. */

#define RAN (input == Execute && verdict == Taken)
#define SOME(keeps, test) (test(keeps[0]) || test(keeps[1]) || test(keeps[2]))

#define COMMIT RAN

/* Slot 1 was first committed in view 1, where every vote for it came from a NewView. */
#define PROPOSES_AFRESH(p) (p.in_view > 0 && p.top == 0)
#define CARRIED_OVER (RAN && carried_over)

#define NO_OP_IN_GAP (RAN && body == NO_OP)

#define HAS_CHECKPOINT(keep) (keep.stable > 0)
#define STABLE_CHECKPOINT \
    (SOME(preparations, HAS_CHECKPOINT) && SOME(confirmations, HAS_CHECKPOINT))

#define SECOND_EPOCH (RAN && roster == 1)

#ifdef GOAL
bit carried_over, committed_at_first;
hidden byte at_goal;

inline check_goal() {
    committed_at_first = committed_at_first ||
        (input == Prepared && view == 0 && committed[0] != 0);
    carried_over = carried_over || (input == Prepared && committed[0] != 0 &&
        !committed_at_first && !SOME(preparations, PROPOSES_AFRESH));
    at_goal = GOAL;
    assert(!at_goal)
}
#else
#define check_goal() skip
#endif
