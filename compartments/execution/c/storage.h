// The services that reach an application's own part of the map.
#pragma once

#include "attempts.h"

// What a service gives an application.
typedef struct {
    enum { GIVES_BYTES, GIVES_NONE, GIVES_FAULT } gives;
    union {
        Bytes bytes; // Good until the application's next service.
        Outcome fault;
    };
} Served;

#define NOTHING ((Served){.gives = GIVES_NONE})

static inline Served give(Bytes bytes) {
    return (Served){.gives = GIVES_BYTES, .bytes = bytes};
}

static inline Served stop(Outcome fault) {
    return (Served){.gives = GIVES_FAULT, .fault = fault};
}

// Fails once the attempt has written too much.
bool count_written(Attempt *attempt, u64 length);

// `owner` is the application's number.
Served storage_get(u32 owner, Bytes key);
Served storage_put(Attempt *attempt, u32 owner, Bytes key, Bytes value);
Served storage_delete(Attempt *attempt, u32 owner, Bytes key);
Served storage_scan(Attempt *attempt, u32 owner, Bytes request, Buffer *result);
