#pragma once

#include "splitbft.h"

Response securitise(Bytes argument);
Response sell(Bytes argument);
Response show_holding(Bytes pool_id);
// Passes a repayment through to the pool's holders.
void collect(Bytes pool_id, uint64_t amount);
