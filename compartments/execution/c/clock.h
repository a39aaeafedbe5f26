// The agreed time, in milliseconds (R22).
#pragma once

#include "bytes.h"

u64 clock_now(void);
void clock_advance(u64 stamp);
