// Execution: runs committed batches in order, and is the only compartment that sees plaintext.
#include "epoch.h"
#include "import.h"
#include "key.h"
#include "map.h"

static Verdict dispatch(InputTag tag, Reader *input, Buffer *output) {
    switch (tag) {
    case INPUT_PROVISION:
        return on_provision(input);
    case INPUT_EXECUTE:
        return on_execute(input, output);
    case INPUT_READ:
        return on_read(input, output);
    case INPUT_IMPORT_BEGIN:
        return on_import_begin(input, output);
    case INPUT_IMPORT_RECORD:
        return on_import_record(input, output);
    case INPUT_ADVANCE:
        return on_advance(input);
    case INPUT_REOPEN:
        return on_reopen(input, output);
    default:
        return refuse(MALFORMED);
    }
}

static Verdict handle(InputTag tag, Reader *input, Buffer *output) {
    Verdict verdict = dispatch(tag, input, output);
    map_settle();
    return verdict;
}

EXPORT("_start") void start(void) {
    keys_boot(seat_boot(EXECUTION));
    serve(handle, keys->exchange_public);
}
