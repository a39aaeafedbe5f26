// Asset-backed securities: loans are checked, pooled, and sold in units that share repayments.

#include "assets.h"
#include "pools.h"

static Response show_asset(Bytes id) {
    Asset asset;
    return load_own_asset(id, &asset) ? DONE(sb_json(&ASSET, &asset))
                                      : REFUSE("you own no such asset");
}

static Response disclose(Bytes id) {
    Response shown = show_asset(id);
    return shown.refused ? shown : DONE(sb_keep_result(shown.output));
}

Response app_execute(Bytes method, Bytes argument) {
    return IS(method, "originate")    ? originate(argument)
           : IS(method, "transfer")   ? transfer(argument)
           : IS(method, "securitise") ? securitise(argument)
           : IS(method, "sell")       ? sell(argument)
           : IS(method, "repay")      ? repay(argument)
           : IS(method, "disclose")   ? disclose(argument)
                                      : app_query(method, argument);
}

Response app_query(Bytes method, Bytes argument) {
    Response response = REFUSE("the methods are originate, transfer, securitise, sell, repay, "
                               "disclose, asset and holding");
    sb_serve_results(method, argument, &response);
    return IS(method, "asset")     ? show_asset(argument)
           : IS(method, "holding") ? show_holding(argument)
                                   : response;
}
