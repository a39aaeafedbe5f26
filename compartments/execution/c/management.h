// The actions that list and change principals.
#pragma once

#include "actions.h"
#include "attempts.h"

Outcome list_principals(Attempt *attempt, const Principal *caller);

// AddPrincipal, SetKey, RemovePrincipal, Grant or Revoke.
Outcome manage_principal(const Principal *caller, const Action *action);
