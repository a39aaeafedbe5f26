#include "checkpoints.h"

#include "seat.h"

static Digest checkpoint_digest(Bytes checkpoint) {
    return HASH(TEXT("splitbft checkpoint"), checkpoint);
}

void write_signed_checkpoint(Buffer *output, u64 slot, const Frontier *ledger,
                             OptionalDigest next) {
    size_t offset = output->length;
    Link base = records_snapshot_base(), head = records_head();
    Digest root = ledger_root(ledger);
    write_parts(output, PARTS(U16(VERSION), VIEW(base), VIEW(head), U64(ledger->size), VIEW(root)));
    write_optional_digest(output, next);
    Digest digest = checkpoint_digest(bytes_after(buffer_bytes(output), offset));
    write_own_vote(output, CHECKPOINT, (Claim){0, slot, digest});
}

Snapshot read_snapshot(Reader *reader) {
    Reader start = *reader;
    Snapshot snapshot;
    read_version(reader);
    READ(reader, snapshot.base);
    READ(reader, snapshot.head);
    read_raw(reader, sizeof(u64) + sizeof(Digest)); // The ledger's size and root are in the map.
    snapshot.next = read_optional_digest(reader);
    snapshot.digest = checkpoint_digest(read_since(reader, start));
    snapshot.certificate = read_certificate(reader);
    return snapshot;
}

Verdict check_snapshot(const Snapshot *snapshot, const Roster *signers, const Roster *next) {
    Claim claim = snapshot->certificate.claim;
    Verdict certified = check_certificate(signers, CHECKPOINT, &snapshot->certificate);
    REQUIRE(R9, certified.passed, certified);
    REQUIRE(R9, claim.view == 0, refuse(WRONG_DIGEST));
    REQUIRE(R9, SAME(claim.digest, snapshot->digest), refuse(WRONG_DIGEST));
    bool names_next = next ? snapshot->next.present && SAME(snapshot->next.value, next->hash)
                           : !snapshot->next.present;
    REQUIRE(R17, names_next, refuse(WRONG_DIGEST));
    return PASSED;
}
