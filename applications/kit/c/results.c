#include "encoding.h"

enum { ID_LENGTH = 32, MAX_NAME = 68 };

#define CONTENT(id) JOIN(TEXT("\377c"), id)
#define OWNER(id) JOIN(TEXT("\377o"), id)
#define READER(id, name) JOIN(TEXT("\377r"), id, name)
// One refusal for both, so that it does not tell which results exist.
#define CLOSED REFUSE("there is no such result, or it is not yours")

Bytes sb_keep_result(Bytes result) {
    Bytes id = sb_hex((Bytes){sb_random().data, ID_LENGTH / 2});
    sb_put(CONTENT(id), result);
    sb_put(OWNER(id), sb_caller().name);
    return id;
}

static bool is_owner(Bytes id) {
    Bytes owner = id.length == ID_LENGTH ? sb_get(OWNER(id)) : NOTHING;
    return owner.data && sb_equal(owner, sb_caller().name);
}

static Response open(Bytes argument) {
    Bytes id;
    if (!sb_words(argument, &id, 1)) {
        return REFUSE("give ID");
    }
    bool is_reader = id.length == ID_LENGTH && sb_get(READER(id, sb_caller().name)).data;
    return is_reader || is_owner(id) ? DONE(sb_get(CONTENT(id))) : CLOSED;
}

static Response share(Bytes argument, bool is_granted) {
    Bytes words[2];
    if (!sb_words(argument, words, 2) || words[1].length > MAX_NAME) {
        return REFUSE("give ID NAME");
    }
    if (!is_owner(words[0])) {
        return CLOSED;
    }
    if (is_granted) {
        sb_put(READER(words[0], words[1]), NOTHING);
    } else {
        sb_delete(READER(words[0], words[1]));
    }
    return DONE(TEXT("ok"));
}

static Response forget(Bytes argument) {
    Bytes id;
    if (!sb_words(argument, &id, 1)) {
        return REFUSE("give ID");
    }
    if (!is_owner(id)) {
        return CLOSED;
    }
    Entries readers = sb_scan_prefix(READER(id, NOTHING));
    for (size_t index = 0; index < readers.count; index++) {
        sb_delete(readers.items[index].key);
    }
    sb_delete(CONTENT(id));
    sb_delete(OWNER(id));
    return DONE(TEXT("ok"));
}

bool sb_serve_results(Bytes method, Bytes argument, Response *response) {
    if (IS(method, "result.open")) {
        *response = open(argument);
    } else if (IS(method, "result.grant") || IS(method, "result.revoke")) {
        *response = share(argument, IS(method, "result.grant"));
    } else if (IS(method, "result.forget")) {
        *response = forget(argument);
    } else {
        return false;
    }
    return true;
}
