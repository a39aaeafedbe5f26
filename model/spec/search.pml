/* The hosts of the exhaustive search. In each state they try every input, and branch on each that
 * is taken. A refusal changes nothing, so it needs no branch. */

#include "cluster.pml"
#include "forging.pml"
#include "goals.pml"

#define HAS_DIGEST \
    (input == Propose || input == PrePrepare || input == Prepared || input == Execute)
#define HAS_SLOT (input != NewView && input != Timeout)
#define HAS_VIEW (input >= Timeout && input != StableP && input != StableC)
#define HAS_ROSTER (!HAS_VIEW && input != Advance && input != Roster)

/* A fresh proposal of the no-op would be just a third batch. */
#define LAST_DIGEST (input == Propose || input == PrePrepare -> B : NO_OP)

/* While all slots fit the first window, a Stable can only make a keep sign less, unless a
 * ViewChange goes on to report it. The larger searches leave out those that none can report. */
#ifdef ONLY_REPORTED_STABLES
#define IS_TRIED (IN_BOUNDS && input != StableP && (input != StableC || C.in_view + 1 < VIEWS))
#else
#define IS_TRIED IN_BOUNDS
#endif

/* Counts through the inputs as an odometer does, from Propose down to 0. */
inline next_input() {
    if
    :: input == 0 -> input = Propose; slot = 1; digest = A
    :: else ->
        digest = (HAS_DIGEST && digest < LAST_DIGEST -> digest + 1 : A);
        spare = digest == A;
        slot = (spare -> (HAS_SLOT -> slot % SLOTS + 1 : 1) : slot);
        spare = spare && slot == 1;
        view = (spare -> (HAS_VIEW -> (view + 1) % VIEWS : 0) : view);
        spare = spare && view == 0;
        roster = (spare -> (HAS_ROSTER -> (roster + 1) % EPOCHS : 0) : roster);
        spare = spare && roster == 0;
        keep = (spare -> (input != Roster -> (keep + 1) % CORRECT : 0) : keep);
        input = input - (spare && keep == 0)
    fi;
    signer = PRIMARY(view);
    body = digest;
    /* The easiest NewView to make. If that is refused, all are. */
    omitted = QUORUM - 1;
    forged = REPORT(0, 0)
}

inline next_taken_input() {
    do
    :: next_input();
        if
        :: input == 0 -> break
        :: input != 0 && !IS_TRIED
        :: else ->
            judge();
            if
            :: verdict == Taken -> break
            :: else
            fi
        fi
    od;
    skip
}

active proctype hosts() {
    choose_faulty();
    do
    :: atomic {
        do
        :: d_step { next_taken_input() };
            if
            :: input != 0 /* Passes it over. */
            :: input == NewView -> vary_new_view(); break
            :: input != NewView -> break
            fi
        od;
        d_step {
            if
            :: input != 0 -> judge(); deliver(); check_goal()
            :: else
            fi;
            end_step()
        }
    }
    od
}
