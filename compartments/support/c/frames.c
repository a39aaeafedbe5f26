#include "frames.h"

enum {
    MAX_AGREEMENT_FRAME = 8 * MIB,
    MAX_EXECUTION_FRAME = 96 * MIB,
    MIN_READ = 64 * KIB,
    // One read can hold thousands of small inputs that each have a large output (R4).
    MAX_UNWRITTEN = 1 * MIB,
};

static Buffer received, unwritten;
static size_t consumed;

static Bytes unread(void) {
    return bytes_after(buffer_bytes(&received), consumed);
}

static void flush(void) {
    write_output(buffer_bytes(&unwritten));
    unwritten.length = 0;
}

// Waits until this many bytes are unread. Fails if the input ends first.
static bool receive(size_t wanted) {
    while (unread().length < wanted) {
        flush();
        if (consumed > 0) {
            bytes_copy(received.data, unread());
            received.length -= consumed;
            consumed = 0;
        }
        buffer_reserve(&received, (size_t)maximum(wanted, MIN_READ) - received.length);
        Space space = {received.data + received.length, received.capacity - received.length};
        size_t count = read_input(space);
        if (count == 0) {
            return false;
        }
        received.length += count;
    }
    return true;
}

static Reader consume(size_t length) {
    Bytes bytes = bytes_before(unread(), length);
    consumed += bytes.length;
    return reader_of(bytes);
}

static bool discard(size_t length) {
    while (length > 0 && receive(1)) {
        length -= consume(length).rest.length;
    }
    return length == 0;
}

static size_t begin_frame(void) {
    write_u32(&unwritten, 0);
    return unwritten.length;
}

static void end_frame(size_t body) {
    buffer_patch_u32(&unwritten, body - sizeof(u32), (u32)(unwritten.length - body));
    if (unwritten.length > MAX_UNWRITTEN) {
        flush();
    }
}

static Verdict on_bind(Reader *input, Buffer *output) {
    Digest digest;
    READ(input, digest);
    REQUIRE(R4, is_decoded(input), refuse(MALFORMED));
    Signature signature = seat_bind(digest);
    write_parts(output, PARTS(U8(OUTPUT_BOUND), VIEW(signature)));
    return PASSED;
}

static void answer(Handler *handle, Reader input) {
    size_t body = begin_frame();
    InputTag tag = read_u8(&input);
    Verdict verdict =
        tag == INPUT_BIND ? on_bind(&input, &unwritten) : handle(tag, &input, &unwritten);
    if (!verdict.passed) {
        unwritten.length = body;
        write_parts(&unwritten, PARTS(U8(OUTPUT_REFUSED), U8(verdict.refusal)));
        if (verdict.refusal == BAD_SIGNER || verdict.refusal == BAD_VIEW_CHANGE) {
            write_u8(&unwritten, verdict.culprit);
        }
    } else if (unwritten.length == body) {
        write_u8(&unwritten, OUTPUT_ACCEPTED);
    }
    end_frame(body);
}

static bool may_hold(size_t length) {
    size_t limit = seat->compartment == EXECUTION ? MAX_EXECUTION_FRAME : MAX_AGREEMENT_FRAME;
    REQUIRE(R4, length <= limit, false);
    return true;
}

void serve(Handler *handle, PublicKey exchange_key) {
    size_t hello = begin_frame();
    write_parts(&unwritten, PARTS(U16(VERSION), U8(seat->compartment), VIEW(seat->key.public_key),
                                  VIEW(exchange_key)));
    end_frame(hello);

    while (receive(sizeof(u32))) {
        Reader prefix = consume(sizeof(u32));
        size_t length = read_u32(&prefix);
        bool is_held = may_hold(length);
        if (!(is_held ? receive(length) : discard(length))) {
            return;
        }
        // A frame that was thrown away is answered as an empty one is: Malformed.
        answer(handle, consume(is_held ? length : 0));
    }
}
