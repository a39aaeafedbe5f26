#include "clock.h"

#include "rules.h"
#include "tables.h"

enum { MAX_GAIN = 2000, MAX_LAG = 60000 };

typedef struct {
    u64 now, highest_stamp;
} Clock;

static Clock load_clock(void) {
    Clock clock;
    LOAD(TABLE_CLOCK, NO_BYTES, clock);
    return clock;
}

u64 clock_now(void) {
    return load_clock().now;
}

// Neither downtime nor one stamp may expire every lease.
static u64 gain(Clock clock, u64 stamp) {
    REQUIRE(R22, stamp > clock.highest_stamp, 0);
    REQUIRE(R22, stamp - clock.highest_stamp <= MAX_GAIN, MAX_GAIN);
    return stamp - clock.highest_stamp;
}

// A stamp from the far future is given up, or it would stop the clock.
static u64 highest_stamp(Clock clock, u64 stamp) {
    REQUIRE(R22, saturating_add(stamp, MAX_LAG) >= clock.highest_stamp, stamp);
    return maximum(clock.highest_stamp, stamp);
}

void clock_advance(u64 stamp) {
    Clock old = load_clock();
    Clock clock = {saturating_add(old.now, gain(old, stamp)), highest_stamp(old, stamp)};
    map_put(TABLE_CLOCK, NO_BYTES, PARTS(VIEW(clock)));
}
