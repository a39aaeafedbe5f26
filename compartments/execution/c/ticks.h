// What applications do on their own, with no client asking.
#pragma once

#include "attempts.h"

void run_ticks(Work *work);

// How long until a batch would have something to do even with no requests (R22).
OptionalU64 deadline(void);

// After a recovery, so that the store gives out no revision twice (R20).
void raise_revision(Work *work, u64 floor);
