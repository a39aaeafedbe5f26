// Recognising the batch that ends an epoch (R17).
#pragma once

#include "batch.h"

// Whether the batch is a Replace that the roster's owners approved. If so, `next` is its roster.
bool is_replace(const Batch *batch, const Roster *roster, Roster *next);
