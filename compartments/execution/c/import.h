// Taking the state from a run of records whose two ends a quorum has certified (R15).
#pragma once

#include "frames.h"

Verdict on_import_begin(Reader *input, Buffer *output);
Verdict on_import_record(Reader *input, Buffer *output);
