// The cluster's secret, sealed to one keep under one roster (R18).
#pragma once

#include "crypto.h"

typedef struct {
    PublicKey encapsulated;
    u8 ciphertext[sizeof(Secret) + TAG_LENGTH];
} Wrap;

// Every Execution makes the same bytes. They are zeros if the recipient's key is unusable.
Wrap wrap_secret(Digest roster, PublicKey recipient);

bool open_wrap(const Wrap *wrap, Digest roster, Secret *secret);
