// Names, the keys that speak for them, and their grants.
#pragma once

#include "crypto.h"
#include "map.h"

enum { MAX_NAME = 64 };

#define ROOT TEXT("root")
#define APPLICATION_PREFIX TEXT("app/")

// Borrows from its entry.
typedef struct {
    Bytes name;
    OptionalKey key;
    u32 grant_count;
    Bytes grants; // Their encodings, end to end.
} Principal;

// One with no key and no grants.
Principal principal_named(Bytes name);
#define NOBODY principal_named(NO_BYTES)

// These two give nobody when they fail.
bool find_principal(Bytes name, Principal *principal);
bool find_key_holder(PublicKey key, Principal *principal);

void put_principal(const Principal *principal);
void rekey(Principal principal, OptionalKey key);
void set_root_key(PublicKey key);

bool is_principal_name(Bytes name);
bool is_application_name(Bytes name);

// The name as which an application calls others. It is good until the next call.
Bytes principal_name_of(Bytes application);
