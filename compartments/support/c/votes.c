#include "votes.h"

static const Compartment VOTER[] = {
    [PREPARE] = PREPARATION,
    [COMMIT] = CONFIRMATION,
    [CHECKPOINT] = EXECUTION,
    [VIEW_CHANGE] = CONFIRMATION,
};

Signers read_signers(Reader *reader) {
    Bytes raw = read_raw(reader, (u64)read_u32(reader) * sizeof(Signer));
    return (Signers){(const Signer *)raw.data, (u32)(raw.length / sizeof(Signer))};
}

Certificate read_certificate(Reader *reader) {
    Certificate certificate;
    READ(reader, certificate.claim);
    certificate.signers = read_signers(reader);
    return certificate;
}

void write_certificate(Buffer *buffer, const Certificate *certificate) {
    Signers signers = certificate->signers;
    write_raw(buffer, VIEW(certificate->claim));
    write_u32(buffer, signers.count);
    write_raw(buffer, (Bytes){(const u8 *)signers.each, signers.count * sizeof(Signer)});
}

bool is_quorum(Signers signers, u32 needed) {
    REQUIRE(R1, signers.count == needed, false);
    for (u32 index = 1; index < signers.count; index++) {
        REQUIRE(R1, signers.each[index - 1].seat < signers.each[index].seat, false);
    }
    return true;
}

Verdict check_vote(const Roster *roster, VoteKind kind, Claim claim, const Signer *signer) {
    Verdict bad_signer = blame(BAD_SIGNER, signer->seat);
    if (signer->seat >= roster->member_count) {
        return bad_signer;
    }
    PublicKey key = roster->members[signer->seat].holders[VOTER[kind]];
    Parts statement = STATEMENT(kind, roster->hash, signer->seat, claim);
    REQUIRE(R2, verify(key, &signer->signature, statement), bad_signer);
    return PASSED;
}

Verdict check_certificate(const Roster *roster, VoteKind kind, const Certificate *certificate) {
    REQUIRE(R1, is_quorum(certificate->signers, quorum(roster)), refuse(MALFORMED));
    for (u32 index = 0; index < certificate->signers.count; index++) {
        const Signer *signer = &certificate->signers.each[index];
        Verdict vote = check_vote(roster, kind, certificate->claim, signer);
        REQUIRE(R1, vote.passed, vote);
    }
    return PASSED;
}

Claim view_change_claim(u64 view, u64 base, Bytes lists) {
    return (Claim){view, base, HASH(TEXT("splitbft view change"), lists)};
}

Digest batch_digest(u64 stamp, const Digest *requests, u32 count) {
    Bytes digests = count ? (Bytes){(const u8 *)requests, count * sizeof(Digest)} : NO_BYTES;
    return HASH(TEXT("splitbft batch"), U64(stamp), U32(count), digests);
}
