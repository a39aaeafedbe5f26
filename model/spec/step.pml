/* One step: a host gives one keep one input, which the keep takes or refuses. */

/* Spin numbers these downwards, so Propose is the highest and Roster is 1. */
mtype:Input = {
    Propose, PrePrepare, StableP, NewView, Prepared, StableC, Timeout,
    Execute, Import, Advance, Roster
};

mtype = {
    Taken, Malformed, Stale, BadSigner, BadViewChange, WrongView, NotPrimary, WrongSlot,
    AlreadyVoted, WrongDigest, WrongPhase
};

/* The input. All of it is zero between steps. */
mtype:Input input;
byte keep;
byte roster; /* the epoch whose roster the signatures name */
byte view, slot, digest;
byte signer; /* of a PrePrepare */
byte body; /* the batch in an Execute */
byte omitted; /* which correct ViewChange a NewView leaves out */
Report forged; /* the faulty Confirmation's ViewChange in a NewView */

mtype verdict;

/* The first check that fails gives the refusal. */
inline require(condition, refusal) {
    verdict = (verdict == Taken && !(condition) -> refusal : verdict)
}

inline end_step() {
    input = 0; keep = 0; roster = 0; view = 0; slot = 0; digest = 0;
    signer = 0; body = 0; omitted = 0; forged = 0; verdict = 0
}
