// The actions that deploy, remove and list applications.
#pragma once

#include "actions.h"
#include "attempts.h"

// Deploy or Remove.
Outcome manage_application(Attempt *attempt, const Principal *caller, const Action *action);
Outcome list_applications(Attempt *attempt, const Principal *caller);

// Deletes some of the data that removed applications left.
void purge_removed(void);
