// What the kit's own files share: the interface's encoding, which is Borsh.
#pragma once

#include "splitbft.h"

// Frees all that sb_allocate() gave.
void sb_reset(void);

// Lowest byte first.
Bytes sb_encode_integer(uint64_t number, size_t width);
// With its length before it.
Bytes sb_encode_bytes(Bytes bytes);
Bytes sb_hex(Bytes bytes);
// Replaces each byte for which `substitute` gives something.
Bytes sb_replace(Bytes text, Bytes (*substitute)(uint8_t byte));

// These take from the front of `input`. If it is too short, they make it NOTHING.
Bytes sb_take(Bytes *input, size_t length);
uint64_t sb_take_integer(Bytes *input, size_t width);
Bytes sb_take_bytes(Bytes *input);
Entries sb_take_entries(Bytes *input);
