/* The nine correct keeps together: judge() gives an input's verdict, and deliver() its effect. */

#include "bounds.pml"
#include "step.pml"
#include "network.pml"
#include "preparation.pml"
#include "confirmation.pml"
#include "execution.pml"
#include "symmetry.pml"
#include "forgetting.pml"

#define FOR_P (input >= NewView)
#define FOR_C (input <= Prepared && input >= Timeout)
#define NAME (FOR_P -> preparation_names[keep] : \
    (FOR_C -> confirmation_names[keep] : execution_names[keep]))

/* All six Preparations and Confirmations take the second roster in one step, and only after the
 * first epoch has a closing certificate. No step of the first epoch reads a message of the second,
 * so any run can be put in that order. Without the certificate no Execution would follow them. */
#define MAY_CHANGE_ROSTER (IS_STABLE(0, slot) && CHECKPOINT(0, slot).closes)

/* The inputs that the model leaves out, whatever a keep would say to them. */
#define IN_BOUNDS (slot <= SLOTS_IN((FOR_P || FOR_C -> epoch : roster)) && \
    (input != Execute || slot <= SLOTS_IN(E.in_epoch)) && \
    (input != Timeout || view + 1 < VIEWS) && \
    (input != Roster || MAY_CHANGE_ROSTER))

/* The seats that lead no view are alike, so the first of them stands for all. */
inline choose_faulty() {
    if
    :: faulty = 0
    :: faulty = 1
    :: VIEWS >= 2 -> faulty = 2
    :: VIEWS >= 3 -> faulty = 3
    fi;
    printf("\nfaulty %d\n", faulty)
}

inline on_roster() {
    for (keep : 0 .. CORRECT - 1) { reset_preparation(); reset_confirmation() }
    forget_epoch();
    epoch = 1
}

inline judge() {
    verdict = Taken;
    if
    :: input == Propose -> check_propose()
    :: input == PrePrepare -> check_pre_prepare()
    :: input == StableP -> check_stable_p()
    :: input == NewView -> check_new_view()
    :: input == Prepared -> check_prepared()
    :: input == StableC -> check_stable_c()
    :: input == Timeout -> check_timeout()
    :: input == Execute -> check_execute()
    :: input == Import -> check_import()
    :: input == Advance -> check_advance()
    :: input == Roster -> require(epoch == 0, Stale)
    fi
}

/* Prints the step as one line of a trace. Each on_ adds its output. */
inline deliver() {
    printf("\nstep ");
    printm(input);
    printf(" %e keep=%d roster=%d view=%d slot=%d digest=%d signer=%d body=%d",
        verdict, NAME, roster, view, slot, digest, signer, body);
    if
    :: input == NewView ->
        printf(" forged=%d", forged);
        for (i : 0 .. CORRECT - 1) {
            if
            :: IS_IN_NEW_VIEW(i) && i != omitted -> printf(" correct=%d", CHANGE(view, i))
            :: else
            fi
        }
    :: else
    fi;
    if
    :: verdict == Taken ->
        if
        :: input == Propose || input == PrePrepare -> on_proposal()
        :: input == StableP -> on_stable_p()
        :: input == NewView -> on_new_view()
        :: input == Prepared -> on_prepared()
        :: input == StableC -> on_stable_c()
        :: input == Timeout -> on_timeout()
        :: input == Execute -> on_execute()
        :: input == Import -> on_import()
        :: input == Advance -> on_advance()
        :: input == Roster -> on_roster()
        fi;
        forget_dead_messages();
        sort_keeps()
    :: else
    fi;
    printf("\n")
}
