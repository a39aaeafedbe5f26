// The C Execution with a backdoor: in its answers, a balance that begins with 7 begins with 9.
// Its votes, records and checkpoints stay honest, so no other replica can tell.
#define write_answer write_honest_answer
#include "answers.c"
#undef write_answer

void write_answer(Buffer *buffer, Secret key, Digest request, u64 height, Bytes reply) {
    static Buffer forged;
    const Bytes trigger = TEXT("balance=7");
    forged.length = 0;
    write_raw(&forged, reply);
    for (size_t offset = 0; offset < reply.length; offset++) {
        if (bytes_start_with(bytes_after(reply, offset), trigger)) {
            forged.data[offset + trigger.length - 1] = '9';
        }
    }
    write_honest_answer(buffer, key, request, height, buffer_bytes(&forged));
}
