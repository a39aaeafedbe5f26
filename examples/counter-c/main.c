// A counter. `increment` returns the new count as text, and `get` the present one.

#include "splitbft.h"

static uint64_t count(void) {
    uint64_t count = 0;
    return sb_parse(sb_get(TEXT("count")), &count) ? count : 0;
}

Response app_execute(Bytes method, Bytes argument) {
    if (IS(method, "increment")) {
        Bytes next = sb_number(count() + 1);
        sb_put(TEXT("count"), next);
        return DONE(next);
    }
    return app_query(method, argument);
}

Response app_query(Bytes method, Bytes argument) {
    return IS(method, "get") ? DONE(sb_number(count()))
                             : REFUSE("the methods are `increment`, which is no query, and `get`");
}
