// Of two weak definitions the linker takes the first, and this folder's sources come first.
#pragma once

#include "answers.h"

void write_answer(Buffer *buffer, Secret key, Digest request, u64 height, Bytes reply)
    __attribute__((weak));
