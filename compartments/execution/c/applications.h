// The table of applications.
#pragma once

#include "crypto.h"
#include "map.h"

enum { MAX_APPLICATIONS = 64 };

typedef struct {
    Bytes name; // Borrowed.
    u32 number, version;
    OptionalDigest module; // Absent for a built-in.
    OptionalU64 wake_at;
} Application;

Application application_in(const Entry *entry);

// When it fails, it gives one of that name with all else zero.
bool find_application(Bytes name, Application *application);
void put_application(const Application *application);
void install_built_ins(void);

// How far the application may take what is held, to free space at a full quota (R21).
u64 ceiling(const Application *application, u64 quota);
