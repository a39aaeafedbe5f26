// The keep's application runner, and which of its handles holds each application's code.
#pragma once

#include "applications.h"
#include "wasi.h"

typedef enum { ENTRY_EXECUTE, ENTRY_QUERY, ENTRY_TICK, ENTRY_MIGRATE } EntryPoint;

typedef enum {
    RUN_DONE,
    RUN_REFUSED,
    RUN_STOPPED,
    RUN_TOO_LARGE,
    RUN_TRAPPED,
    RUN_OUT_OF_FUEL,
    RUN_STACK_OVERFLOW,
    RUN_OUT_OF_MEMORY,
    RUN_BAD_POINTER,
} RunStatus;

IMPORT("splitbft_runner_1", builtin)
i32 runner_builtin(const u8 *name, size_t name_length, u32 version);
IMPORT("splitbft_runner_1", load)
i32 runner_load(const u8 *module, size_t length);
IMPORT("splitbft_runner_1", unload)
void runner_unload(i32 application);
IMPORT("splitbft_runner_1", run)
u32 runner_run(i32 application, u32 entry, const u8 *input, size_t input_length, u8 *scratch,
               size_t scratch_length, i64 *fuel);
IMPORT("splitbft_runner_1", reset)
void runner_reset(void);

// Returns a handle, which must then be adopted, or minus the reason for refusing the module.
i32 compile(Bytes module);
void adopt_handle(const Application *application, i32 handle);

// Loads the application's code if need be.
i32 handle_of(const Application *application);
