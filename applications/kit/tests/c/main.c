// Uses all of the C kit, for ../test.toml.

#include "splitbft.h"

typedef struct {
    Bytes id, text;
    uint64_t size, most;
} Note;

RECORD(NOTE, Note, PUBLIC(Note, id), CONFIDENTIAL(Note, text), PUBLIC(Note, size),
       CONFIDENTIAL(Note, most));

static Response crash(Bytes argument) {
    CHECK(argument.length > 0);
    return DONE(argument);
}

static Response tell(Bytes method, Bytes key) {
    Bytes text = TEXT("");
    Note note;
    if (IS(method, "get")) {
        return sb_get(key).data ? DONE(sb_get(key)) : REFUSE("none");
    } else if (IS(method, "list")) {
        for (Entries all = sb_scan_prefix(key); all.count > 0; all.count--, all.items++) {
            text = JOIN(text, all.items->key, TEXT("="), all.items->value, TEXT(" "));
        }
    } else if (IS(method, "last")) {
        text = sb_scan(NOTHING, key, true, 1).items[0].key;
    } else if (IS(method, "count")) {
        text = sb_number(sb_scan_prefix(TEXT("f/")).count);
    } else if (IS(method, "who")) {
        text = JOIN(sb_caller().name, TEXT(" "), sb_caller().origin);
    } else if (IS(method, "may")) {
        text = sb_covers_key(ACCESS_WRITE, key)  ? TEXT("write")
               : sb_covers_key(ACCESS_READ, key) ? TEXT("read")
                                                 : TEXT("nothing");
    } else if (IS(method, "relay") || IS(method, "ask")) {
        return (IS(method, "ask") ? sb_query : sb_call)(TEXT("counter"), key, NOTHING);
    } else if (IS(method, "quota")) {
        text = sb_number(sb_usage().quota);
    } else if (IS(method, "load")) {
        return sb_load(&NOTE, key, &note) ? DONE(sb_json(&NOTE, &note)) : REFUSE("none");
    } else if (IS(method, "notes")) {
        for (Entries all = sb_list(&NOTE, key); all.count > 0; all.count--, all.items++) {
            sb_decode(&NOTE, all.items->value, &note);
            text = JOIN(text, note.text, TEXT(" "));
        }
    } else if (IS(method, "keep")) {
        text = sb_keep_result(key);
    } else {
        return IS(method, "crash") ? crash(key) : REFUSE("no such method");
    }
    return DONE(text);
}

Response app_execute(Bytes method, Bytes argument) {
    return app_query(method, argument);
}

Response app_query(Bytes method, Bytes argument) {
    Request request;
    Response response = DONE(NOTHING);
    Bytes words[2];
    if (sb_request(method, argument, &request)) {
        Bytes field = sb_escape(sb_field(&request, TEXT("x")));
        Bytes html = JOIN(request.method, TEXT(" "), request.path, TEXT(" "), field);
        return IS(request.path, "/away") ? sb_redirect(TEXT("/")) : sb_html(200, html);
    } else if (IS(method, "put")) {
        if (!sb_words(argument, words, 2)) {
            return REFUSE("give KEY VALUE");
        }
        sb_put(words[0], words[1]);
    } else if (IS(method, "delete")) {
        sb_delete(argument);
    } else if (IS(method, "fill")) {
        Bytes value = {sb_allocate(30000), 30000};
        for (uint64_t number = 0; number < 20; number++) {
            sb_put(JOIN(TEXT("f/"), sb_number(number)), value);
        }
    } else if (IS(method, "wake")) {
        sb_wake_at(sb_time() + 2500);
    } else if (IS(method, "save") && sb_words(argument, words, 2)) {
        sb_save(&NOTE, words[0], &(Note){words[0], words[1], words[1].length, UINT64_MAX});
    } else if (IS(method, "remove")) {
        sb_remove(&NOTE, argument);
    } else if (IS(method, "spin")) {
        for (;;) {
            sb_reclaim();
        }
    } else if (!sb_serve_results(method, argument, &response)) {
        return tell(method, argument);
    }
    return response;
}

void app_tick(void) {
    sb_publish(JOIN(TEXT("tick at "), sb_number(sb_time())));
}

Response app_migrate(Bytes argument) {
    sb_put(TEXT("migrated"), argument);
    return DONE(NOTHING);
}
