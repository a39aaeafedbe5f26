// Running an application, and answering what it asks.
#pragma once

#include "principals.h"
#include "runner.h"
#include "storage.h"

// Runs an application for a principal, inside any runs that are in progress.
Outcome run_application(Attempt *attempt, const Application *application, EntryPoint entry,
                        Bytes input, const Principal *caller);

// Serves the innermost run, whose scratch holds the two arguments.
Served serve_application(u32 service, u32 a_length, u32 b_length);

// The same, as the runner calls it.
i64 splitbft_service(u32 service, u32 a_length, u32 b_length);
