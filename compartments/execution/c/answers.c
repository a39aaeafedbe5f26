#include "answers.h"

#include "seat.h"

// Never reset, so that no header, and so no cipher, is used twice whatever a host replays.
static u64 counter;

void write_answer(Buffer *buffer, Secret key, Digest request, u64 height, Bytes reply) {
    size_t offset = buffer->length;
    write_parts(buffer, PARTS(U16(VERSION), VIEW(seat->roster.hash), U8(seat->index), VIEW(request),
                              U64(height), U64(counter)));
    counter++;
    Cipher cipher = cipher_for(key, bytes_after(buffer_bytes(buffer), offset));
    size_t length = reply.length + TAG_LENGTH;
    write_u32(buffer, (u32)length);
    seal(cipher, reply, buffer_extend(buffer, length));
}
