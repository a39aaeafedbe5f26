// This keep's exchange key, the cluster's secret, and the keys that come from them.
#pragma once

#include "crypto.h"

typedef struct {
    Secret exchange;
    PublicKey exchange_public;
    // The rest are zeros until Provision.
    u32 generation;
    Secret secret, cluster, record, record_nonce, wrap, random, salt;
} Keys;

extern const Keys *const keys;

typedef struct {
    Secret request;
    Secret answer; // No other Execution can derive it, so none can forge a quorum (R13).
} SessionKeys;

void keys_boot(Secret seed);
void keys_provision(Secret secret, u32 generation);

// What a roster shows of its secret.
PublicKey commitment_to(Secret secret);

// Fails for a key with which no secret can be agreed.
bool session_keys(PublicKey session_key, SessionKeys *derived);
