// Sealing a reply for the client that asked (R13).
#pragma once

#include "crypto.h"

enum { ANSWER_OVERHEAD = 2 + 32 + 1 + 32 + 8 + 8 + 4 }; // All of an Answer but its ciphertext.

void write_answer(Buffer *buffer, Secret key, Digest request, u64 height, Bytes reply);
