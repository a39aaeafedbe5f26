/* The sizes and names that all parts share. The bounds come from the command line:
 *
 *   VIEWS        views in each epoch, at most 4
 *   SLOTS        slots in the first epoch, at most 6
 *   LATER_SLOTS  slots in the second, at most SLOTS. With 0 there is no second epoch
 *   INTERVAL     the roster's checkpoint_interval
 */

#define SEATS 4
#define CORRECT 3 /* keeps of each type. The fourth has no state, and signs anything */

byte faulty; /* the seat of the faulty Preparation, chosen at the start */

#ifdef LOW_QUORUM
#define QUORUM 2
#else
#define QUORUM 3
#endif

#define EPOCHS (LATER_SLOTS > 0 -> 2 : 1)
#define SLOTS_IN(epoch) ((epoch) == 0 -> SLOTS : LATER_SLOTS)
#define IN_WINDOW(stable, slot) ((stable) < (slot) && (slot) <= (stable) + 4 * INTERVAL)
#define PRIMARY(view) ((view) % SEATS)
#define SEAT(keep) ((keep) + ((keep) >= faulty))
#define MAX(a, b) ((a) > (b) -> (a) : (b))

/* Digests. 0 is none. If there is a second epoch, B is the Replace that ends the first. */
#define A 1
#define B 2
#define NO_OP 3
#define IS_REPLACE(epoch, digest) ((digest) == B && (epoch) + 1 < EPOCHS)

/* A log has four bits for each slot: a view and a digest, or zeros. */
#if SLOTS <= 2
#define Log byte
#define Report short
#else
#define Log int
#define Report int
#endif
#define SHIFT(slot) (4 * ((slot) - 1))
#define VIEW_AT(log, slot) (((log) >> (SHIFT(slot) + 2)) & 3)
#define DIGEST_AT(log, slot) (((log) >> SHIFT(slot)) & 3)
#define WITH(log, slot, view, digest) \
    (((log) & ~(15 << SHIFT(slot))) | ((4 * (view) + (digest)) << SHIFT(slot)))
#define ABOVE(log, slot) (((log) >> (4 * (slot))) << (4 * (slot)))

/* A report is what a ViewChange says: its checkpoint's slot and its log. None is 0. */
#define REPORT(base, log) (((log) << 4) | ((base) << 1) | 1)
#define BASE(report) (((report) >> 1) & 7)
#define LOG(report) ((report) >> 4)

#define SWAP(a, b) spare = a; a = b; b = spare

/* Scratch, which no step reads before it writes. */
hidden int spare, i, j;
