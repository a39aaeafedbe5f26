// Client sessions, and the replies that are cached for their retries (R12, R14).
#pragma once

#include "crypto.h"

// A session's used numbers lie this close above its floor.
enum { NUMBER_WINDOW = 16 };

typedef struct {
    u8 bytes[16];
} SessionId;

typedef struct {
    u64 number;
    u64 sequence; // Where its reply is, unless that has been evicted.
} Used;

typedef struct {
    PublicKey key;
    SessionId id;
    PublicKey principal;
    u64 last_used, floor;
    u32 used_count;
    Used used[NUMBER_WINDOW];
} Session;

bool find_session(PublicKey key, Session *session);

// Evicts another if there are too many.
void open_session(const Session *session);

// Null if the number has not been used.
const Used *find_used(const Session *session, u64 number);

// Fails if the reply is evicted, or was to other bytes.
bool find_reply(const Used *used, Digest request, Bytes *reply);

// Drops the replies that the client no longer waits for.
void raise_floor(Session *session, u64 floor);
void use_number(Session *session, u64 number, Digest request, Bytes reply);
void put_session(const Session *session);
