#include "key.h"

static Keys own;
const Keys *const keys = &own;

// Two agreements cost more than all the rest of a small request.
static struct {
    bool is_used;
    PublicKey session_key;
    SessionKeys derived;
} recent[8192];

static Secret cluster_key(Secret secret) {
    return derive(secret, TEXT("cluster key"));
}

void keys_boot(Secret seed) {
    own.exchange = derive(seed, TEXT("exchange key"));
    own.exchange_public = exchange_public_key(own.exchange);
}

void keys_provision(Secret secret, u32 generation) {
    own.generation = generation;
    own.secret = secret;
    own.cluster = cluster_key(secret);
    own.record = derive(secret, TEXT("record"));
    own.record_nonce = derive(secret, TEXT("record nonce"));
    own.wrap = derive(secret, TEXT("wrap"));
    own.random = derive(secret, TEXT("random"));
    own.salt = derive(secret, TEXT("salt"));
}

PublicKey commitment_to(Secret secret) {
    return exchange_public_key(cluster_key(secret));
}

bool session_keys(PublicKey session_key, SessionKeys *derived) {
    size_t index = cache_index(session_key, COUNT(recent));
    if (recent[index].is_used && SAME(recent[index].session_key, session_key)) {
        *derived = recent[index].derived;
        return true;
    }
    Secret with_cluster, with_keep;
    *derived = (SessionKeys){0};
    if (!agree(own.cluster, session_key, &with_cluster) ||
        !agree(own.exchange, session_key, &with_keep)) {
        return false;
    }
    derived->request = derive(with_cluster, TEXT("request"));
    derived->answer = derive(with_keep, TEXT("answer"));
    recent[index].is_used = true;
    recent[index].session_key = session_key;
    recent[index].derived = *derived;
    return true;
}
