// Loans, and the checks that one must pass to back a security.

#include "assets.h"

#include "pools.h"

enum { MAX_ID = 68, MAX_RATE = 3600, MAX_MONTHS = 360 };
// Small enough that no sum or share of a pool overflows.
static const uint64_t MAX_PRINCIPAL = 1000000000;

bool is_id(Bytes text) {
    for (size_t index = 0; index < text.length; index++) {
        if (text.data[index] == '/' || text.data[index] > '~') {
            return false;
        }
    }
    return text.length <= MAX_ID;
}

bool load_own_asset(Bytes id, Asset *asset) {
    return sb_load(&ASSET, id, asset) && sb_equal(asset->owner, sb_caller().name);
}

static bool parse_up_to(Bytes text, uint64_t limit, uint64_t *number) {
    return sb_parse(text, number) && *number > 0 && *number <= limit;
}

Response originate(Bytes argument) {
    Bytes words[7];
    Asset asset;
    if (!sb_words(argument, words, 7)) {
        return REFUSE("give ID CLASS BORROWER REPAYMENT PRINCIPAL RATE MONTHS");
    }
    if (!is_id(words[0]) || !is_id(words[2]) || sb_load(&ASSET, words[0], &asset)) {
        return REFUSE("give a new id and a borrower, each up to 68 ASCII bytes with no slash");
    }
    asset = (Asset){.id = words[0], .class = words[1], .borrower = words[2], .repayment = words[3]};
    if (!sb_covers_key(ACCESS_WRITE, asset.class)) {
        return REFUSE("originating takes a grant to write the asset's class");
    }
    if (!IS(asset.class, "auto") && !IS(asset.class, "consumer") && !IS(asset.class, "mortgage")) {
        return REFUSE("a class is auto, consumer or mortgage");
    }
    if (!IS(asset.repayment, "annuity") && !IS(asset.repayment, "bullet")) {
        return REFUSE("repayment is annuity or bullet");
    }
    if (!parse_up_to(words[4], MAX_PRINCIPAL, &asset.principal) ||
        !parse_up_to(words[5], MAX_RATE, &asset.rate) ||
        !parse_up_to(words[6], MAX_MONTHS, &asset.months)) {
        return REFUSE("the limits are a principal of 10^9, 3,600 basis points and 360 months");
    }
    asset.owner = sb_caller().name;
    asset.state = TEXT("performing");
    sb_save(&ASSET, asset.id, &asset);
    return DONE(asset.id);
}

Response transfer(Bytes argument) {
    Bytes words[2];
    Asset asset;
    if (!sb_words(argument, words, 2) || !is_id(words[1])) {
        return REFUSE("give ID OWNER");
    }
    if (!load_own_asset(words[0], &asset) || asset.pool.length > 0) {
        return REFUSE("only its owner transfers an asset, and only outside a pool");
    }
    asset.owner = words[1];
    sb_save(&ASSET, asset.id, &asset);
    return DONE(asset.id);
}

// The owner goes on servicing an asset in a pool, and reports what the borrower repays.
Response repay(Bytes argument) {
    Bytes words[2];
    Asset asset;
    uint64_t amount;
    if (!sb_words(argument, words, 2) || !load_own_asset(words[0], &asset)) {
        return REFUSE("give the ID of an asset of yours, and an AMOUNT");
    }
    if (!parse_up_to(words[1], asset.principal - asset.repaid, &amount)) {
        return REFUSE("the amount is above 0, and at most what is outstanding");
    }
    asset.repaid += amount;
    if (asset.repaid == asset.principal) {
        asset.state = TEXT("repaid");
    }
    sb_save(&ASSET, asset.id, &asset);
    if (asset.pool.length > 0) {
        collect(asset.pool, amount);
    }
    return DONE(sb_number(asset.principal - asset.repaid));
}
