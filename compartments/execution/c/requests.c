#include "requests.h"

#include "answers.h"
#include "key.h"
#include "operations.h"
#include "runner.h"
#include "sessions.h"

enum { FULL_ANSWERS = 4 * MIB, NONCE_LENGTH = 16 };

typedef enum { PURPOSE_OPEN, PURPOSE_BUNDLE, PURPOSE_READ, PURPOSES } Purpose;
typedef enum { REPLY_OPENED, REPLY_DENIED, REPLY_OUTCOMES, REPLY_UNKNOWN } ReplyKind;

typedef struct {
    Digest digest;
    Bytes header;
    Digest cluster;
    PublicKey session_key;
    SessionKeys keys;
    Purpose purpose;
    PublicKey principal; // Of an Open.
    u64 seen;            // Of an Open.
    SessionId session;   // Of a Bundle or a Read.
    u64 number, floor;   // Of a Bundle.
    Bytes ciphertext;
    bool is_signed;
    Signature signature;
} Request;

// Each step below returns an encoded Reply, and none is empty. So no bytes mean that the request
// is skipped: it gets no answer and writes nothing.
#define SKIP NO_BYTES

static Buffer reply;

static Bytes just(ReplyKind kind) {
    return buffer_set(&reply, PARTS(U8(kind)));
}

Digest request_digest(Bytes request) {
    return HASH(TEXT("splitbft request"), request);
}

static void read_request(Reader *reader, Request *request) {
    Reader start = *reader;
    read_version(reader);
    READ(reader, request->cluster);
    READ(reader, request->session_key);
    request->purpose = read_tag(reader, PURPOSES);
    if (request->purpose == PURPOSE_OPEN) {
        READ(reader, request->principal);
        READ(reader, request->seen);
    } else if (request->purpose == PURPOSE_BUNDLE) {
        READ(reader, request->session);
        READ(reader, request->number);
        READ(reader, request->floor);
    } else {
        READ(reader, request->session);
        read_raw(reader, NONCE_LENGTH);
    }
    request->header = read_since(reader, start);
    request->ciphertext = read_bytes(reader);
    request->is_signed = read_bool(reader);
    if (request->is_signed) {
        READ(reader, request->signature);
    }
}

static bool accept_request(const Work *work, Bytes bytes, Request *request) {
    Reader reader = reader_of(bytes);
    Digest cluster = cluster_id(work->roster);
    read_request(&reader, request);
    REQUIRE(R4, is_decoded(&reader), false);
    REQUIRE(R11, SAME(request->cluster, cluster), false);
    // Anyone could derive the keys that come from a point of small order.
    REQUIRE(R13, session_keys(request->session_key, &request->keys), false);
    return true;
}

// A signature, and not the seal, shows who wrote: every Execution has the request's key.
static bool is_signed_by(const Request *request, PublicKey key) {
    Digest ciphertext = HASH(request->ciphertext);
    Parts message = PARTS(TEXT("splitbft client"), request->header, VIEW(ciphertext));
    return request->is_signed && verify(key, &request->signature, message);
}

static bool is_known(PublicKey key) {
    Principal holder;
    return find_key_holder(key, &holder);
}

static bool find_named_session(const Request *request, Session *session) {
    REQUIRE(R12, find_session(request->session_key, session), false);
    REQUIRE(R12, SAME(session->id, request->session), false);
    return true;
}

static bool unseal_operations(const Request *request, Operations *operations) {
    static Buffer plaintext;
    *operations = (Operations){.reader = reader_of(NO_BYTES)};
    Cipher cipher = cipher_for(request->keys.request, request->header);
    return unseal(cipher, request->ciphertext, &plaintext) &&
           decode_operations(buffer_bytes(&plaintext), operations);
}

static Bytes outcomes(Work *work, PublicKey signer, Operations operations, const Ticket *ticket) {
    buffer_set(&reply, PARTS(U8(REPLY_OUTCOMES), U64(work->height)));
    run_operations(work, signer, operations, ticket, &reply);
    write_u8(&reply, ticket != NULL);
    if (ticket) {
        write_u64(&reply, ticket->index);
        write_bytes(&reply, ticket->principal);
        write_raw(&reply, VIEW(ticket->salt_seed));
    }
    return buffer_bytes(&reply);
}

static Bytes opened(const Session *session, PublicKey principal) {
    REQUIRE(R12, SAME(session->principal, principal), just(REPLY_UNKNOWN));
    return buffer_set(&reply, PARTS(U8(REPLY_OPENED), VIEW(session->id)));
}

static Bytes on_open(const Work *work, u32 index, const Request *request) {
    Session session;
    REQUIRE(R11, is_signed_by(request, request->principal), SKIP);
    REQUIRE(R11, is_known(request->principal), just(REPLY_DENIED));
    REQUIRE(R12, !find_session(request->session_key, &session),
            opened(&session, request->principal));

    Digest position =
        HASH(TEXT("splitbft session"), VIEW(work->roster->hash), U64(work->slot), U32(index));
    bytes_copy(session.id.bytes, bytes_before(VIEW(position), sizeof session.id));
    session.principal = request->principal;
    // A replayed Open looks as old as it is, so it evicts no session that is in use.
    session.last_used = minimum(request->seen, work->height);
    open_session(&session);
    return opened(&session, request->principal);
}

static Bytes on_retry(const Work *work, const Request *request, const Session *session,
                      const Used *used) {
    Bytes cached;
    size_t answered = work->answers.items.length - work->answers.count * ANSWER_OVERHEAD;
    REQUIRE(R14, find_reply(used, request->digest, &cached), just(REPLY_UNKNOWN));
    REQUIRE(R4, answered <= FULL_ANSWERS, SKIP);
    // A revoked key gets no results, and Denied would say that the bundle never ran.
    bool was_denied = bytes_equal(cached, U8(REPLY_DENIED));
    REQUIRE(R11, was_denied || is_known(session->principal), just(REPLY_UNKNOWN));
    return cached;
}

static Bytes run_bundle(Work *work, const Request *request, PublicKey key, Operations operations) {
    Principal signer;
    REQUIRE(R11, find_key_holder(key, &signer), just(REPLY_DENIED));
    Ticket ticket = {work->frontier.size, signer.name, salt_seed_of(request->digest)};
    Bytes encoded = outcomes(work, key, operations, &ticket);
    work_add_leaf(work);
    return encoded;
}

static Bytes on_bundle(Work *work, const Request *request) {
    Session session;
    Operations operations;
    u64 number = request->number;
    REQUIRE(R12, find_named_session(request, &session), just(REPLY_UNKNOWN));
    REQUIRE(R11, is_signed_by(request, session.principal), SKIP);
    REQUIRE(R14, number >= session.floor, just(REPLY_UNKNOWN));
    const Used *used = find_used(&session, number);
    REQUIRE(R14, !used, on_retry(work, request, &session, used));
    REQUIRE(R14, number >= request->floor, SKIP);
    REQUIRE(R14, number < NUMBER_WINDOW || number - NUMBER_WINDOW < request->floor, SKIP);
    REQUIRE(R11, unseal_operations(request, &operations), SKIP);

    // Even Denied uses up the number, so these bytes cannot run once the key is restored (R11).
    Bytes encoded = run_bundle(work, request, session.principal, operations);
    raise_floor(&session, request->floor);
    use_number(&session, number, request->digest, encoded);
    session.last_used = work->height;
    put_session(&session);
    return encoded;
}

static Bytes on_ordered(Work *work, u32 index, Bytes bytes, Request *request) {
    if (!accept_request(work, bytes, request)) {
        return SKIP;
    }
    REQUIRE(R15, request->purpose != PURPOSE_READ, SKIP);
    return request->purpose == PURPOSE_OPEN ? on_open(work, index, request)
                                            : on_bundle(work, request);
}

void order_request(Work *work, u32 index, Bytes bytes, Digest digest) {
    work->wants_checkpoint |= bytes_equal(bytes, TEXT("splitbft checkpoint"));
    Request request = {.digest = digest};
    Bytes encoded = on_ordered(work, index, bytes, &request);
    if (encoded.length > 0) {
        write_answer(&work->answers.items, request.keys.answer, digest, work->height, encoded);
        work->answers.count++;
    }
}

static Bytes on_unordered(Work *work, Bytes bytes, Request *request) {
    Session session;
    Operations operations;
    REQUIRE(R4, bytes.length <= MAX_REQUEST, SKIP);
    if (!accept_request(work, bytes, request)) {
        return SKIP;
    }
    REQUIRE(R15, request->purpose == PURPOSE_READ, SKIP);
    REQUIRE(R12, find_named_session(request, &session), just(REPLY_UNKNOWN));
    REQUIRE(R15, unseal_operations(request, &operations), SKIP);
    REQUIRE(R11, is_known(session.principal), just(REPLY_DENIED));
    runner_reset();
    return outcomes(work, session.principal, operations, NULL);
}

Verdict answer_read(Work *work, Bytes bytes, Buffer *output) {
    Request request = {0};
    Bytes encoded = on_unordered(work, bytes, &request);
    if (encoded.length == 0) {
        return refuse(BAD_REQUEST);
    }
    write_answer(output, request.keys.answer, request_digest(bytes), work->height, encoded);
    return PASSED;
}
