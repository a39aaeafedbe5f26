/* The hosts of a random walk. They send TRIES inputs, refused ones too. Spin picks evenly among
 * the options that are open, so an option written twice is twice as likely. */

#include "cluster.pml"
#include "forging.pml"

#define TRIES 4000
#define PATIENCE 40

byte die, other;
short tries;

inline pick(value, low, high) {
    if
    :: value = low
    :: low + 1 <= high -> value = low + 1
    :: low + 2 <= high -> value = low + 2
    :: low + 3 <= high -> value = low + 3
    :: low + 4 <= high -> value = low + 4
    :: low + 5 <= high -> value = low + 5
    fi
}

/* Five times in six, the value that is likely to be taken. */
inline aim(target, likely, least, most) {
    pick(die, 1, 6);
    if
    :: die == 1 -> pick(target, least, most)
    :: else -> target = likely
    fi
}

/* Puts any claim in the forged ViewChange, with a certificate or not. */
inline spoil_sometimes() {
    pick(die, 1, 4);
    if
    :: die == 1 ->
        pick(slot, 1, SLOTS);
        pick(other, 0, VIEWS - 1);
        forged = REPORT(BASE(forged), WITH(LOG(forged), slot, other, digest))
    :: else
    fi
}

inline pick_input() {
    if
    :: input = Propose :: input = PrePrepare :: input = PrePrepare :: input = StableP
    :: input = NewView :: input = Prepared :: input = Prepared :: input = Prepared
    :: input = StableC :: input = Timeout :: input = Execute :: input = Execute
    :: input = Import :: input = Advance :: input = Roster
    fi;
    pick(keep, 0, 2);
    pick(other, 0, 2);
    aim(roster, epoch, 0, EPOCHS - 1);
    pick(slot, 1, SLOTS);
    pick(digest, A, NO_OP);
    if
    :: input == Propose || input == PrePrepare ->
        aim(view, P.in_view, 0, VIEWS - 1);
        aim(signer, PRIMARY(view), faulty, faulty)
    :: input == NewView ->
        aim(view, confirmations[other].in_view, 0, VIEWS - 1);
        slot = 1;
        forged = REPORT(0, 0);
        vary_new_view();
        spoil_sometimes()
    :: input == Prepared -> aim(view, preparations[other].in_view, 0, VIEWS - 1)
    :: input == Timeout -> aim(view, C.in_view, 0, VIEWS - 1)
    :: input == Execute ->
        aim(roster, E.in_epoch, 0, EPOCHS - 1);
        aim(slot, E.last + 1, 1, SLOTS);
        aim(body, digest, A, NO_OP)
    :: input == Advance || input == Roster -> roster = 0
    :: else
    fi
}

/* The views would soon be used up, so the first to leave one must be lucky. */
#define IS_FIRST_TO_LEAVE \
    (input == Timeout && verdict == Taken && confirmations[other].in_view <= C.in_view)

active proctype hosts() {
    choose_faulty();
    for (tries : 1 .. TRIES) {
        pick_input();
        if
        :: IN_BOUNDS ->
            d_step { judge() };
            if
            :: IS_FIRST_TO_LEAVE && tries % PATIENCE != 0
            :: else -> d_step { deliver() }
            fi
        :: else
        fi;
        end_step()
    }
}
