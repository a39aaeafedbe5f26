#include "batch.h"

#include "clock.h"
#include "deploy.h"
#include "idempotency.h"
#include "requests.h"
#include "runner.h"
#include "ticks.h"
#include "votes.h"

enum { MAX_BATCH = 4 * MIB };

bool read_batch(Reader *reader, Batch *batch) {
    batch->stamp = read_u64(reader);
    batch->count = 0;
    u32 count = read_u32(reader);
    REQUIRE(R4, count <= MAX_REQUESTS, reader_fail(reader));
    size_t total = 0;
    for (u32 index = 0; index < count && !reader->failed; index++) {
        Bytes request = read_bytes(reader);
        total += request.length;
        REQUIRE(R4, request.length <= MAX_REQUEST, reader_fail(reader));
        REQUIRE(R4, total <= MAX_BATCH, reader_fail(reader));
        ensure(batch->count < MAX_REQUESTS);
        batch->requests[batch->count++] = request;
    }
    return !reader->failed;
}

Digest digest_batch(Batch *batch) {
    for (u32 index = 0; index < batch->count; index++) {
        batch->digests[index] = request_digest(batch->requests[index]);
    }
    return batch_digest(batch->stamp, batch->digests, batch->count);
}

Work *run_batch(const Batch *batch, const Roster *roster, u64 height, u64 slot) {
    clock_advance(batch->stamp);
    Work *work = work_begin(roster, height);
    work->slot = slot;
    work->stamp = batch->stamp;
    purge_removed();
    forget_outcomes(work->now);
    runner_reset();
    run_ticks(work);
    for (u32 index = 0; index < batch->count; index++) {
        order_request(work, index, batch->requests[index], batch->digests[index]);
    }
    if (work->leaves.count > 0) {
        put_frontier(&work->frontier);
    }
    return work;
}
