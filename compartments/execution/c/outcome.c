#include "outcome.h"

bool has_output(Outcome outcome) {
    return outcome.kind == DONE || outcome.kind == REFUSED;
}

static bool has_detail(Outcome outcome) {
    return outcome.kind == FAILED || outcome.kind == INVALID || outcome.kind == BAD_MODULE;
}

Outcome read_outcome(Reader *reader) {
    Outcome outcome = outcome_of(read_tag(reader, OUTCOME_KINDS));
    if (has_output(outcome)) {
        outcome.output = read_bytes(reader);
    } else if (has_detail(outcome)) {
        outcome.detail = read_u8(reader);
    }
    return outcome;
}

void write_outcome(Buffer *buffer, Outcome outcome) {
    write_u8(buffer, outcome.kind);
    if (has_output(outcome)) {
        write_bytes(buffer, outcome.output);
    } else if (has_detail(outcome)) {
        write_u8(buffer, outcome.detail);
    }
}
