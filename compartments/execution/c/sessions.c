#include "sessions.h"

#include "rules.h"
#include "tables.h"

enum { MAX_SESSIONS = 4096, MAX_REPLIES_SIZE = 64 * MIB };

// Leaves out the used numbers, and gives the reader that stands at them.
static Reader read_head(const Entry *entry, Session *session) {
    Reader reader = read_entry(entry);
    READ(&reader, session->id);
    READ(&reader, session->principal);
    READ(&reader, session->last_used);
    READ(&reader, session->floor);
    return reader;
}

bool find_session(PublicKey key, Session *session) {
    const Entry *entry = map_get(TABLE_SESSIONS, VIEW(key));
    *session = (Session){.key = key};
    if (!entry) {
        return false;
    }
    Reader reader = read_head(entry, session);
    READ(&reader, session->used_count);
    ensure(session->used_count <= NUMBER_WINDOW);
    read_into(&reader, session->used, session->used_count * sizeof(Used));
    ensure(is_decoded(&reader));
    return true;
}

void put_session(const Session *session) {
    Bytes used = bytes_before(VIEW(session->used), session->used_count * sizeof(Used));
    map_put(TABLE_SESSIONS, VIEW(session->key),
            PARTS(VIEW(session->id), VIEW(session->principal), U64(session->last_used),
                  U64(session->floor), U32(session->used_count), used));
}

static void delete_reply(Used used) {
    map_delete(TABLE_REPLIES, BIG_ENDIAN_U64(used.sequence));
}

static void evict_idlest(void) {
    const Entry *idlest = NULL;
    u64 least = 0;
    Session session;
    FOR_EACH_ENTRY (entry, TABLE_SESSIONS) {
        read_head(entry, &session);
        if (!idlest || session.last_used < least) {
            idlest = entry;
            least = session.last_used;
        }
    }
    Reader name = reader_of(entry_name(idlest));
    READ(&name, session.key);
    find_session(session.key, &session);
    for (u32 index = 0; index < session.used_count; index++) {
        delete_reply(session.used[index]);
    }
    map_delete_entry(idlest);
}

static bool has_room_for_session(void) {
    REQUIRE(R4, map_count(TABLE_SESSIONS) < MAX_SESSIONS, false);
    return true;
}

void open_session(const Session *session) {
    if (!has_room_for_session()) {
        evict_idlest();
    }
    put_session(session);
}

const Used *find_used(const Session *session, u64 number) {
    for (u32 index = 0; index < session->used_count; index++) {
        if (session->used[index].number == number) {
            return &session->used[index];
        }
    }
    return NULL;
}

bool find_reply(const Used *used, Digest request, Bytes *reply) {
    const Entry *entry = map_get(TABLE_REPLIES, BIG_ENDIAN_U64(used->sequence));
    *reply = NO_BYTES;
    if (!entry) {
        return false;
    }
    Reader reader = read_entry(entry);
    Digest answered;
    READ(&reader, answered);
    *reply = read_bytes(&reader);
    ensure(is_decoded(&reader));
    REQUIRE(R14, SAME(answered, request), false);
    return true;
}

void raise_floor(Session *session, u64 floor) {
    session->floor = maximum(session->floor, floor);
    u32 kept = 0;
    for (u32 index = 0; index < session->used_count; index++) {
        if (session->used[index].number < session->floor) {
            delete_reply(session->used[index]);
        } else {
            session->used[kept++] = session->used[index];
        }
    }
    session->used_count = kept;
}

static bool replies_fit(void) {
    REQUIRE(R4, map_size(TABLE_REPLIES) <= MAX_REPLIES_SIZE, false);
    return true;
}

void use_number(Session *session, u64 number, Digest request, Bytes reply) {
    u64 sequence;
    LOAD(TABLE_NEXT_REPLY, NO_BYTES, sequence);
    map_put(TABLE_NEXT_REPLY, NO_BYTES, PARTS(U64(sequence + 1)));
    map_put(TABLE_REPLIES, BIG_ENDIAN_U64(sequence),
            PARTS(VIEW(request), U32((u32)reply.length), reply));
    ensure(session->used_count < NUMBER_WINDOW);
    session->used[session->used_count++] = (Used){number, sequence};
    while (!replies_fit()) {
        map_delete_entry(map_first(TABLE_REPLIES));
    }
}
