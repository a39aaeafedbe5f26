// Outcomes that are remembered under a key of the caller's, so that a repeat runs nothing (R14).
#pragma once

#include "actions.h"
#include "outcome.h"

// Gives the outcome if the key decides it. Otherwise the key is new, and the action should run.
bool recall_outcome(Bytes caller, Bytes key, const Action *action, Outcome *outcome);

void remember_outcome(Bytes caller, Bytes key, const Action *action, Outcome outcome, u64 now);

// Forgets some of those whose time has come.
void forget_outcomes(u64 now);
OptionalU64 first_expiry(void);
