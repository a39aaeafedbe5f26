/* Keeps that differ only by their seat are sorted after each step, so that the search visits one
 * state for all their orders. A Preparation that leads some view stays where it is. */

/* Which keep stands in each place. Only traces read these. */
hidden byte preparation_names[CORRECT] = { 0, 1, 2 };
hidden byte confirmation_names[CORRECT] = { 0, 1, 2 };
hidden byte execution_names[CORRECT] = { 0, 1, 2 };

#define KEY_P(p) (((p.voted * 8 + p.top) * 8 + p.stable) * 4 + p.in_view)
#define KEY_C(c) ((c.prepared * 8 + c.stable) * 4 + c.in_view)
#define KEY_E(e) (((e.height * 8 + e.last) * 4 + e.phase) * 2 + e.in_epoch)
#define SWAP_FIELD(keeps, field) SWAP(keeps[j].field, keeps[j + 1].field)

/* Ordering the pairs at 0, 1 and 0 again sorts three. */
inline sort_keeps() {
    for (i : 0 .. 2) {
        j = i % 2;
        if
        :: SEAT(j) >= VIEWS && KEY_P(preparations[j]) < KEY_P(preparations[j + 1]) ->
            SWAP_FIELD(preparations, in_view); SWAP_FIELD(preparations, stable);
            SWAP_FIELD(preparations, top); SWAP_FIELD(preparations, voted);
            SWAP(preparation_names[j], preparation_names[j + 1])
        :: else
        fi;
        if
        :: KEY_C(confirmations[j]) < KEY_C(confirmations[j + 1]) ->
            SWAP_FIELD(confirmations, in_view); SWAP_FIELD(confirmations, stable);
            SWAP_FIELD(confirmations, prepared);
            SWAP(confirmation_names[j], confirmation_names[j + 1])
        :: else
        fi;
        if
        :: KEY_E(executions[j]) < KEY_E(executions[j + 1]) ->
            SWAP_FIELD(executions, in_epoch); SWAP_FIELD(executions, phase);
            SWAP_FIELD(executions, last); SWAP_FIELD(executions, height);
            SWAP(execution_names[j], execution_names[j + 1])
        :: else
        fi
    }
}
