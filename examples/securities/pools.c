// Pools of assets of one class, and the units that investors hold in them.

#include "pools.h"

#include "assets.h"

enum { UNITS = 1000, MAX_ASSETS = 100000 };

typedef struct {
    Bytes id, class, issuer;
    uint64_t assets, principal, collected;
} Pool;

RECORD(POOL, Pool, PUBLIC(Pool, id), PUBLIC(Pool, class), PUBLIC(Pool, assets),
       CONFIDENTIAL(Pool, issuer), CONFIDENTIAL(Pool, principal), CONFIDENTIAL(Pool, collected));

// `earned` is in thousandths, and is up to date as of the pool's having collected `seen`.
typedef struct {
    uint64_t units, earned, seen;
} Holding;

RECORD(HOLDING, Holding, CONFIDENTIAL(Holding, units), CONFIDENTIAL(Holding, earned),
       CONFIDENTIAL(Holding, seen));

static Bytes holding_key(const Pool *pool, Bytes holder) {
    return JOIN(pool->id, TEXT("/"), holder);
}

static Holding load_holding(const Pool *pool, Bytes holder) {
    Holding holding = {0};
    sb_load(&HOLDING, holding_key(pool, holder), &holding);
    holding.earned += holding.units * (pool->collected - holding.seen);
    holding.seen = pool->collected;
    return holding;
}

Response securitise(Bytes argument) {
    Bytes words[2];
    Asset asset;
    Pool pool;
    if (!sb_words(argument, words, 2) || !is_id(words[1])) {
        return REFUSE("give ID POOL");
    }
    if (!load_own_asset(words[0], &asset) || asset.pool.length > 0 ||
        asset.repaid == asset.principal) {
        return REFUSE("only its owner pools an outstanding asset, and only once");
    }
    if (!sb_load(&POOL, words[1], &pool)) {
        pool = (Pool){.id = words[1], .class = asset.class, .issuer = asset.owner};
        sb_save(&HOLDING, holding_key(&pool, pool.issuer), &(Holding){.units = UNITS});
    }
    if (!sb_equal(pool.issuer, asset.owner) || !sb_equal(pool.class, asset.class) ||
        pool.assets == MAX_ASSETS) {
        return REFUSE("a pool takes up to 100,000 assets of one class, from its issuer");
    }
    asset.pool = pool.id;
    pool.assets++;
    pool.principal += asset.principal - asset.repaid;
    sb_save(&ASSET, asset.id, &asset);
    sb_save(&POOL, pool.id, &pool);
    return DONE(pool.id);
}

Response sell(Bytes argument) {
    Bytes words[3], seller = sb_caller().name;
    Pool pool;
    uint64_t units;
    if (!sb_words(argument, words, 3) || !sb_load(&POOL, words[0], &pool) || !is_id(words[1]) ||
        !sb_parse(words[2], &units)) {
        return REFUSE("give POOL INVESTOR UNITS, of a pool that exists");
    }
    Holding from = load_holding(&pool, seller);
    if (units == 0 || units > from.units) {
        return REFUSE("sell at least one unit; you may hold fewer units than that");
    }
    from.units -= units;
    sb_save(&HOLDING, holding_key(&pool, seller), &from);
    Holding to = load_holding(&pool, words[1]);
    to.units += units;
    sb_save(&HOLDING, holding_key(&pool, words[1]), &to);
    return DONE(TEXT("sold"));
}

Response show_holding(Bytes pool_id) {
    Pool pool;
    if (!sb_load(&POOL, pool_id, &pool)) {
        return REFUSE("there is no such pool");
    }
    Holding own = load_holding(&pool, sb_caller().name);
    return DONE(
        JOIN(sb_number(own.units), TEXT(" units have earned "), sb_number(own.earned / UNITS)));
}

void collect(Bytes pool_id, uint64_t amount) {
    Pool pool;
    CHECK(sb_load(&POOL, pool_id, &pool));
    pool.collected += amount;
    sb_save(&POOL, pool_id, &pool);
}
