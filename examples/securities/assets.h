#pragma once

#include "splitbft.h"

// A loan. `pool` is empty until it is securitised.
typedef struct {
    Bytes id, class, pool, state;
    Bytes owner, borrower, repayment;
    uint64_t principal, rate, months, repaid;
} Asset;

RECORD(ASSET, Asset, PUBLIC(Asset, id), PUBLIC(Asset, class), PUBLIC(Asset, pool),
       PUBLIC(Asset, state), CONFIDENTIAL(Asset, owner), CONFIDENTIAL(Asset, borrower),
       CONFIDENTIAL(Asset, repayment), CONFIDENTIAL(Asset, principal), CONFIDENTIAL(Asset, rate),
       CONFIDENTIAL(Asset, months), CONFIDENTIAL(Asset, repaid));

bool is_id(Bytes text);
// Loads an asset that the caller owns.
bool load_own_asset(Bytes id, Asset *asset);

Response originate(Bytes argument);
Response transfer(Bytes argument);
Response repay(Bytes argument);
